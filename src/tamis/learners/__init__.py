"""Learning algorithms on matrices. They know nothing of texts, labels or options."""
