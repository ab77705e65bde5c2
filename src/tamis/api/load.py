"""`tamis.load`: read a model file."""

from tamis.interface.functions import takes
from tamis.model.classifier import Classifier, to_classifier
from tamis.model.serialization.reader import read_model
from tamis.options.commands.load import LoadOptions


@takes(LoadOptions)
def load(options: LoadOptions) -> Classifier:
    """Read a model file. It holds only data, so loading it runs none of its content."""
    return to_classifier(read_model(options.path, options.features, options.encoder))
