"""Bibliographic records: their fields, their duplicates and their screening decisions."""
