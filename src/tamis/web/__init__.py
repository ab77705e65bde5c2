"""The labelling app: its HTTP interface, and the pages in `static`."""
