"""Sources of items to read, and the queue that learns which are worth it."""
