"""Build a fast ONNX graph of a BERT-family transformer from its weights.

Exported int8 graphs scale activations over the whole batch, so a text's vector depends on its
neighbours. This one scales each token by itself. It takes texts of one length, so it needs no mask,
and it uses ONNX Runtime's fused attention and GELU.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tamis.native.arrays import Array, Float32s

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "mpnet")
# Seven bits, so that processors without VNNI cannot overflow as they add pairs of products.
_LARGEST_WEIGHT = 63
_LEAST_GELU = 0.17
_FUSED = ("MatMulIntegerToFloat", "MultiHeadAttention", "BiasGelu")


def can_build(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") in FAMILIES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def build_graph(weights: Mapping[str, Float32s], config: Mapping[str, Any]) -> bytes:
    """From `input_ids` (texts, tokens) to the last layer's states, (texts, tokens, width)."""
    graph = _Graph(weights, config.get("layer_norm_eps", 1e-12))
    add, constant = graph.add, graph.constant
    heads = config.get("num_attention_heads") or config["n_heads"]
    positions = weights["embeddings.position_embeddings.weight"]
    positions = positions[0 if config["model_type"] in ("bert", "distilbert") else 2 :]
    positions = positions + weights.get("embeddings.token_type_embeddings.weight", [0])[0]
    length, zero = add("Shape", "input_ids", start=1), constant(np.array([0]))
    words = constant(weights["embeddings.word_embeddings.weight"].astype(np.float16))
    states = add("Cast", add("Gather", words, "input_ids"), to=TensorProto.FLOAT)
    states = add("Add", states, add("Slice", constant(positions), zero, length))
    states = graph.normalised(states, "embeddings")
    leaning = []
    if config["model_type"] == "mpnet":
        ends = add("Concat", length, length, axis=0)
        buckets = add("Slice", constant(_buckets(len(positions))), constant(np.array([0, 0])), ends)
        table = constant(weights["encoder.relative_attention_bias.weight"].T[None])
        leaning = ["", add("Gather", table, buckets, axis=2)]

    for number in range(config.get("num_hidden_layers") or config["n_layers"]):
        layer = f"encoder.layer.{number}."
        parts = [f"{layer}attention.self.{part}" for part in ("query", "key", "value")]
        biases = constant(np.concatenate([weights[f"{part}.bias"] for part in parts]))
        mixed = add(
            "MultiHeadAttention", *graph.dense(states, *parts), biases, *leaning, num_heads=heads
        )
        states = graph.merged(mixed, states, f"{layer}attention.output")
        (wide,) = graph.dense(states, f"{layer}intermediate.dense")
        wide = add("BiasGelu", wide, *graph.named(f"{layer}intermediate.dense.bias"))
        states = graph.merged(wide, states, f"{layer}output", after_gelu=True)
    return graph.finished(states)


class _Graph:
    def __init__(self, weights: Mapping[str, Float32s], epsilon: float) -> None:
        self._weights, self._epsilon = weights, epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name, domain = f"n{len(self._nodes)}", "com.microsoft" if operator in _FUSED else ""
        self._nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def constant(self, array: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def named(self, *names: str) -> list[str]:
        return [self.constant(self._weights[name]) for name in names]

    def dense(self, states: str, *layers: str, after_gelu: bool = False) -> list[str]:
        """The product with each layer's weights in 8 bits, without its bias."""
        add, constant = self.add, self.constant
        width = self._weights[f"{layers[0]}.weight"].shape[1]
        sizes = states if after_gelu else add("Abs", states)
        largest = add("ReduceMax", sizes, axes=[2], keepdims=1)
        largest = add("Max", largest, constant(np.float32(_LEAST_GELU if after_gelu else 1e-6)))
        steps = add("Mul", largest, constant(np.float32(1 / 127)))
        flat = add("Reshape", steps, constant(np.array([-1])))
        middle = constant(np.uint8(128))
        rows = add("Reshape", states, constant(np.array([-1, width])))
        small = add("QuantizeLinear", rows, flat, add("Expand", middle, add("Shape", flat)), axis=0)
        small = add("Reshape", small, add("Shape", states))
        products = []
        for layer in layers:
            table, scales = _quantised(self._weights[f"{layer}.weight"])
            operands = constant(table), constant(np.float32(1)), constant(scales), middle
            products.append(add("Mul", add("MatMulIntegerToFloat", small, *operands), steps))
        return products

    def merged(self, inner: str, states: str, layer: str, *, after_gelu: bool = False) -> str:
        """LayerNorm(states + dense(inner))"""
        (change,) = self.dense(inner, f"{layer}.dense", after_gelu=after_gelu)
        change = self.add("Add", change, *self.named(f"{layer}.dense.bias"))
        return self.normalised(self.add("Add", change, states), layer)

    def normalised(self, states: str, layer: str) -> str:
        parts = self.named(f"{layer}.LayerNorm.weight", f"{layer}.LayerNorm.bias")
        return self.add("LayerNormalization", states, *parts, epsilon=self._epsilon)

    def finished(self, output: str) -> bytes:
        ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])
        states = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", [ids], [states], self._constants)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=sets, ir_version=8).SerializeToString())


def _quantised(weights: Float32s) -> tuple[Array, Array]:
    """(inputs, outputs) whole numbers, and each output's scale."""
    scales = np.maximum(np.abs(weights).max(axis=1), 1e-12) / np.float32(_LARGEST_WEIGHT)
    return np.ascontiguousarray(np.rint(weights.T / scales), np.int8), scales


def _buckets(length: int) -> Array:
    """MPNet's 32 classes of distance: exact up to 8 tokens, then logarithmic up to 128."""
    gaps = np.arange(length)[:, None] - np.arange(length)
    far = 8 + (np.log2(np.maximum(np.abs(gaps), 8) / 8) * 2).astype(np.int64)
    return np.asarray(16 * (gaps < 0) + np.minimum(np.abs(gaps), np.minimum(far, 15)), np.int32)
