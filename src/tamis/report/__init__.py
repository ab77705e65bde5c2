"""Results as people read them: sentences, tables and charts, in a terminal or as HTML."""
