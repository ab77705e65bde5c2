"""The command: arguments in, tables and progress out. Each subcommand imports only what it needs."""
