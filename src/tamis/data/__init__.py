"""Read and write tables, detect their text and label columns, clean labels, and assign folds."""
