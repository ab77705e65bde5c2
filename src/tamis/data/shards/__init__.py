"""Read several files, called shards, as one table."""
