"""A project: its file of documents and judgements, what to label next, and when to stop."""
