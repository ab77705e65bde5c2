"""Read tables that are already in memory: data frames, Arrow tables, datasets and lists."""
