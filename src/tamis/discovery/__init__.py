"""Understand a pile before it has labels: clusters, topics, a map, and links."""
