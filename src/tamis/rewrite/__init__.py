"""Rewrite English texts: pronouns to what they stand for, and words to their synonyms."""
