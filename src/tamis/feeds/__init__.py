"""Feeds: fetching items from sources, and a reading queue that learns which are worth reading."""
