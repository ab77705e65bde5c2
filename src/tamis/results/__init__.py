"""What the commands return: frozen dataclasses that render as text, HTML and JSON."""
