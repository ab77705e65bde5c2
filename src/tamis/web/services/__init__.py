"""Work that the app keeps running between requests."""
