"""Several files that form one table."""
