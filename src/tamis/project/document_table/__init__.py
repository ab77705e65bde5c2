"""A project as a table that can be searched, filtered and sorted, with a row for each document."""
