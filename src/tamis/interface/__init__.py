"""What is derived from declared options for users: help texts, signatures and docstrings."""
