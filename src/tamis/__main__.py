"""`python -m tamis` runs the command."""

from tamis.cli.main import main

main()
