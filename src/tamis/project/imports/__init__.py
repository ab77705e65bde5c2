"""Importing the rows and labels of a file into a project."""
