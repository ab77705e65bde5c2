"""The command: arguments in, tables and progress out."""
