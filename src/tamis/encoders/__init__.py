"""Sentence embeddings from a pretrained transformer, run on ONNX Runtime, and its fine-tuning."""
