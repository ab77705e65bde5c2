"""From counted documents and their labels to a fitted model."""
