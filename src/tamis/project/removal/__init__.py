"""Removing documents and classes, which can be undone, and purging personal data for good."""
