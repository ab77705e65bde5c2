"""The model file. See docs/reference/model-format.md."""
