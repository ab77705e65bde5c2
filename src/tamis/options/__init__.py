"""Every option, declared once. This package imports only the standard library."""
