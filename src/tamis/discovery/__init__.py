"""Explore documents that have no labels yet: clusters, topics, a 2D map, and search."""
