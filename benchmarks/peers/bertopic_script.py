"""Cluster texts with BERTopic, assigning its outliers too. Usage: DATA.parquet OUT.parquet."""

import sys

import polars as pl
from bertopic import BERTopic

texts = pl.read_parquet(sys.argv[1])["text"].to_list()
model = BERTopic(embedding_model="sentence-transformers/all-MiniLM-L6-v2")
topics, _ = model.fit_transform(texts)
pl.DataFrame({"cluster": model.reduce_outliers(texts, topics)}).write_parquet(sys.argv[2])
