"""A BERT-family transformer's weights, from safetensors or from an exported ONNX graph."""

import re

import numpy as np

from tamis.encoders.files import EncoderFiles
from tamis.native.arrays import Array, Float32s

# What other families call each part that BERT has.
_RENAMED = {
    r"^(bert|roberta|distilbert|mpnet)\.": "",
    r"^transformer\.": "encoder.",
    r"attention\.(attn\.q|q_lin)\.": "attention.self.query.",
    r"attention\.(attn\.k|k_lin)\.": "attention.self.key.",
    r"attention\.(attn\.v|v_lin)\.": "attention.self.value.",
    r"attention\.(attn\.o|out_lin)\.": "attention.output.dense.",
    r"(attention\.LayerNorm|sa_layer_norm)\.": "attention.output.LayerNorm.",
    r"ffn\.lin1\.": "intermediate.dense.",
    r"ffn\.lin2\.": "output.dense.",
    r"output_layer_norm\.": "output.LayerNorm.",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
}


def read_weights(files: EncoderFiles) -> dict[str, Float32s]:
    """By their names in BERT. A dense layer's weights are (outputs, inputs)."""
    content = files.read(files.weights)
    read = _from_graph if files.weights.endswith(".onnx") else _from_tensors
    return named_as_in_bert(read(content))


def named_as_in_bert(arrays: dict[str, Array]) -> dict[str, Float32s]:
    weights = {}
    for name, array in arrays.items():
        for pattern, replacement in _RENAMED.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = np.asarray(array, np.float32)
    return weights


def _from_tensors(content: bytes) -> dict[str, Array]:
    import safetensors

    arrays = {}
    for name, tensor in safetensors.deserialize(content):  # type: ignore[no-untyped-call]
        if tensor["dtype"] == "BF16":
            array = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif tensor["dtype"] in ("F16", "F32"):
            array = np.frombuffer(tensor["data"], "<f2" if tensor["dtype"] == "F16" else "<f4")
        else:
            continue
        arrays[name] = array.reshape(tensor["shape"])
    return arrays


def _from_graph(content: bytes) -> dict[str, Array]:
    """Export renames the matrices of dense layers, but each node keeps the path of its layer."""
    import onnx

    graph = onnx.load_from_string(content).graph
    stored = {
        t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer if not t.data_location
    }
    arrays = dict(stored)
    for name in stored:
        if (stem := name.removesuffix("_quantized")) != name and f"{stem}_scale" in stored:
            zero, scale = stored[f"{stem}_zero_point"], stored[f"{stem}_scale"]
            arrays[name] = arrays[stem] = (stored[name].astype(np.float32) - zero) * scale
    for node in graph.node:
        if node.op_type in ("MatMul", "MatMulInteger") and node.input[1] in arrays:
            layer = node.name.strip("/").rpartition("/")[0].replace("/", ".")
            arrays[f"{layer}.weight"] = arrays[node.input[1]].T
    return arrays
