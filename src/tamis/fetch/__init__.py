"""Polite, guarded HTTP, and the articles in web pages."""
