"""Labels as people type them: spellings, lists, indicator columns and hierarchies."""
