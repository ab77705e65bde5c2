"""Tables that are already in memory."""
