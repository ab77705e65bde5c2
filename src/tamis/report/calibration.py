"""The caution that goes with an uncalibrated model. `predict` needs no other words on scores."""


def describe_calibration(calibrated: bool) -> list[str]:
    """What to say wherever a model's confidences are shown."""
    if calibrated:
        return []
    return [
        "Confidences are not calibrated: the model had too few labels, or none. They rank its "
        "answers, but are not the chance of being right."
    ]
