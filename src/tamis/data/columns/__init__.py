"""What each column of a table holds, and which role it gets."""
