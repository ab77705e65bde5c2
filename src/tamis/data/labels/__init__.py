"""Parse labels as people type them: variant spellings, lists, indicator columns, hierarchies."""
