"""The classifier: presets, blending, calibration, explanation and the model file."""
