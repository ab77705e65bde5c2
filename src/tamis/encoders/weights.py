"""Read a BERT-family transformer's weights, from safetensors or from an exported ONNX graph."""

import re

import numpy as np

from tamis.encoders.files import EncoderFiles
from tamis.native.arrays import Array, Float32s

# Substitutions that turn other families' parameter names into BERT's, in order.
_TO_BERT_NAME = {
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
_NUMPY_DTYPES = {"F16": "<f2", "F32": "<f4"}


def read_weights(files: EncoderFiles) -> dict[str, Float32s]:
    """Return the weights by their names in BERT. A dense layer's matrix is (outputs, inputs)."""
    read = _read_onnx if files.weights_name.endswith(".onnx") else _read_safetensors
    return to_bert_names(read(files.read(files.weights_name)))


def to_bert_names(arrays: dict[str, Array]) -> dict[str, Float32s]:
    """Rename parameters to their names in BERT, and convert them to float32."""
    weights = {}
    for name, array in arrays.items():
        for pattern, replacement in _TO_BERT_NAME.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = np.asarray(array, np.float32)
    return weights


def _read_safetensors(content: bytes) -> dict[str, Array]:
    """Read the tensors of 16-bit and 32-bit floats, and skip the others."""
    import safetensors

    arrays = {}
    for name, tensor in safetensors.deserialize(content):  # type: ignore[no-untyped-call]
        if tensor["dtype"] == "BF16":
            # NumPy has no bfloat16, which is the high half of a float32.
            array = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif tensor["dtype"] in _NUMPY_DTYPES:
            array = np.frombuffer(tensor["data"], _NUMPY_DTYPES[tensor["dtype"]])
        else:
            continue
        arrays[name] = array.reshape(tensor["shape"])
    return arrays


def _read_onnx(content: bytes) -> dict[str, Array]:
    """Read and dequantise the weights that an exported graph holds in its own file."""
    import onnx

    graph = onnx.load_from_string(content).graph
    initializers = {
        tensor.name: onnx.numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if not tensor.data_location
    }
    arrays = dict(initializers)
    for name, array in initializers.items():
        base_name = name.removesuffix("_quantized")
        if base_name != name and f"{base_name}_scale" in initializers:
            zero_point = initializers[f"{base_name}_zero_point"]
            scale = initializers[f"{base_name}_scale"]
            arrays[name] = arrays[base_name] = (array.astype(np.float32) - zero_point) * scale
    # Export renames the matrices of dense layers, but each node's name keeps its layer's path.
    for node in graph.node:
        if node.op_type in ("MatMul", "MatMulInteger") and node.input[1] in arrays:
            layer = node.name.strip("/").rpartition("/")[0].replace("/", ".")
            arrays[f"{layer}.weight"] = arrays[node.input[1]].T
    return arrays
