"""Reading and writing tables, the roles of their columns, labels and folds."""
