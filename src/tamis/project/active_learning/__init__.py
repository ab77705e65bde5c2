"""Active learning: which document to label next, and when to stop."""
