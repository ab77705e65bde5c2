"""The options of each command: the shared groups that it uses, and its own."""
