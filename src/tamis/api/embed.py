"""`tamis.embed`: sentence embeddings of texts."""

import logging

from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import find_files
from tamis.encoders.selection import needs_multilingual
from tamis.features.documents import check_lengths
from tamis.interface.functions import takes
from tamis.model.inputs import choose_fields, to_documents
from tamis.model.targets import as_list
from tamis.native.arrays import Float32s
from tamis.options.commands.embed import EmbedOptions


@takes(EmbedOptions)
def embed(options: EmbedOptions) -> Float32s:
    """Embed each text as a float32 row of unit length. Similar meanings get nearby rows."""
    documents = to_documents(options.texts, choose_fields(options.texts, None, None, None))
    check_lengths(documents)
    texts = ["\n".join(parts) for parts in zip(*map(as_list, documents.values()), strict=True)]
    if options.encoder is None and needs_multilingual(texts):
        logging.getLogger("tamis").warning(
            'These texts are not all in English. Give encoder="multilingual" in every call whose '
            "vectors you will compare."
        )
    return open_encoder(find_files(options.encoder)).embed(texts, options.threads)
