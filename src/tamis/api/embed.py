"""`tamis.embed`: texts as vectors of their meaning."""

import logging
from functools import partial
from typing import Any

from tamis.data.files import AnyPath
from tamis.distributed import running_on
from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import EncoderFiles, find_files
from tamis.encoders.selection import needs_multilingual
from tamis.features.documents import Texts, check_lengths
from tamis.model.inputs import choose_fields, to_documents
from tamis.model.targets import as_list
from tamis.native.arrays import Float32s
from tamis.options.values import parsed, whole
from tamis.progress import Progress, no_progress


def embed(
    texts: Any,
    encoder: AnyPath | None = None,
    *,
    threads: int | None = None,
    ray: str | None = None,
) -> Float32s:
    """A row of unit length for each text, in float32. Texts of like meaning get near rows.

    `encoder` is "multilingual", "large", a name on the Hugging Face Hub, or a folder. The default
    is all-MiniLM-L6-v2, a download of 23 MB, for English. It is the default whatever the texts'
    language, so that vectors from different calls can be compared. A frame's text columns are read
    as one text.
    """
    documents = to_documents(texts, choose_fields(texts, None, None, None))
    check_lengths(documents)
    joined = ["\n".join(parts) for parts in zip(*map(as_list, documents.values()), strict=True)]
    threads = parsed("threads", threads, whole(1))
    if encoder is None and needs_multilingual(joined):
        logging.getLogger("tamis").warning(
            'These texts are not all in English. Give encoder="multilingual" in every call whose '
            "vectors you will compare."
        )
    with running_on(ray):
        return vectors_for(joined, find_files(encoder), threads, no_progress)


def vectors_for(
    texts: Texts, encoder: EncoderFiles, threads: int | None, progress: Progress
) -> Float32s:
    embed = open_encoder(encoder).embed
    return embed(as_list(texts), threads, partial(progress, "Embedding"))
