"""Texts to vectors of meaning, by a pretrained transformer on ONNX Runtime."""
