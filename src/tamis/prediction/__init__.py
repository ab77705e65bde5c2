"""Prediction for whole tables: the added columns, batches, and resumable shards."""
