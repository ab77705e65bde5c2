"""Profile the columns of a table, and detect which hold the text and the labels."""
