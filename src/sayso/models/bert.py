"""The layers of a BERT or a DeBERTa-v3 on ONNX Runtime, in 8 bits.

The graph is built from the publisher's safetensors file, which every copy of a model has, while ONNX exports
differ from copy to copy. That also lets trained changes be folded into the weights.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# ONNX Runtime reports usage unless this is set before it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from onnx import TensorProto, helper, numpy_helper

from sayso.models.weights import REACH, Floats, Weights, WordTable


class Bert:
    """`tuned` is what training/encoder writes: how many layers to run, and the changes to their weights."""

    def __init__(self, config: Path, file: Path, tuned: Mapping[str, Any] | None = None) -> None:
        # The graph has the file open on its own, so that the pages which it has read are given back.
        graph = _Graph(Weights(config, file), tuned or {}).build()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The caller's threads share the cores.
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self.weights = Weights(config, file)
        self._words = WordTable(file)
        self._places = None if self.weights.is_relative else self.weights.places()

    def states(
        self,
        ids: Sequence[int],
        places: Sequence[int],
        mask: Floats | None = None,
        marks: Floats | None = None,
    ) -> Floats:
        """Each token's last state. `mask` is added to the attention, and `marks` before the tuned layers."""
        at, count = np.array(places), len(ids)
        tokens = self._words.rows(ids)
        inputs: dict[str, Any] = {
            "tokens": tokens if self._places is None else tokens + self._places[at],
            "mask": np.zeros((count, count), np.float32) if mask is None else mask,
            "marks": np.zeros_like(tokens) if marks is None else marks,
        }
        if self.weights.is_relative:
            apart = (at[:, None] - at).clip(-REACH, REACH).astype(np.int32) + REACH
            for name, table in (("apart", apart), ("apart.T", apart.T)):
                inputs[name] = np.repeat(table[None], self.weights.heads, axis=0)
        states: Floats = self._session.run(None, inputs)[0]
        return states


class _Graph:
    """The layers in ONNX, from one row of token embeddings to their last states."""

    def __init__(self, weights: Weights, tuned: Mapping[str, Any]) -> None:
        self._weights, self._tuned = weights, tuned
        self._model = helper.make_model(
            helper.make_graph([], "bert", [], []), opset_imports=[helper.make_opsetid("", 20)], ir_version=9
        )
        self._graph = self._model.graph

    def build(self) -> bytes:
        states, end = self._normalize("tokens", "embeddings"), helper.make_tensor_value_info
        for number in range(self._tuned.get("layers", self._weights.config["num_hidden_layers"])):
            if number == self._tuned.get("frozen", 0):
                states = self._node("Add", states, "marks")
            states = self._layer(states, f"encoder.layer.{number}")
        rows, square = ("length", self._weights.width), ("length", "length")
        inputs = [end(name, TensorProto.FLOAT, rows) for name in ("tokens", "marks")]
        inputs += [end("mask", TensorProto.FLOAT, square)]
        if self._weights.is_relative:
            inputs += [
                end(name, TensorProto.INT32, [self._weights.heads, *square]) for name in ("apart", "apart.T")
            ]
        self._graph.input.extend(inputs)
        self._graph.output.append(end(states, TensorProto.FLOAT, rows))
        return bytes(self._model.SerializeToString())

    def _layer(self, states: str, name: str) -> str:
        attended = self._dense(
            self._attend(states, f"{name}.attention.self"), f"{name}.attention.output.dense"
        )
        states = self._normalize(self._node("Add", attended, states), f"{name}.attention.output")
        wide = self._node("Gelu", self._dense(states, f"{name}.intermediate.dense"))
        narrow = self._dense(wide, f"{name}.output.dense")
        return self._normalize(self._node("Add", narrow, states), f"{name}.output")

    def _attend(self, states: str, name: str) -> str:
        width, heads = self._weights.width, self._weights.heads
        by_head = self._constant([0, heads, width // heads], "int64")
        query, key, value = (
            self._node(
                "Transpose",
                self._node("Reshape", self._dense(states, f"{name}.{part}"), by_head),
                perm=[1, 0, 2],
            )
            for part in ("query", "key", "value")
        )

        def turned(matrices: str) -> str:
            return self._node("Transpose", matrices, perm=[0, 2, 1])

        def by_distance(own: str, other: str, apart: str) -> str:
            scores = self._node("MatMul", own, self._constant(self._weights.distances(f"{name}.{other}")))
            return self._node("GatherElements", scores, apart, axis=2)

        scores, terms = self._node("MatMul", query, turned(key)), 1
        if self._weights.is_relative:
            scores, terms = self._node("Add", scores, by_distance(query, "key", "apart")), 3
            scores = self._node("Add", scores, turned(by_distance(key, "query", "apart.T")))
        scaled = self._node("Mul", scores, self._constant((terms * width // heads) ** -0.5))
        mixed = self._node("MatMul", self._node("Softmax", self._node("Add", scaled, "mask")), value)
        joined = self._node("Transpose", mixed, perm=[1, 0, 2])
        return self._node("Reshape", joined, self._constant([0, width], "int64"))

    def _dense(self, states: str, name: str) -> str:
        weight = self._weights[f"{name}.weight"].T
        if f"{name}.up" in self._tuned:
            up, down = (self._tuned[f"{name}.{part}"].astype("float32") for part in ("up", "down"))
            weight = weight + (up @ down).T
        # Seven bits, since full 8-bit products overflow on processors without VNNI.
        step = abs(weight).max(axis=0).clip(min=1e-12) / 63
        small = self._node("DynamicQuantizeLinear", states, extra_outputs=("scale", "zero"))
        product = self._node(
            "MatMulInteger", small, self._constant((weight / step).round(), "int8"), f"{small}.zero"
        )
        scale = self._node("Mul", f"{small}.scale", self._constant(step))
        scaled = self._node("Mul", self._node("Cast", product, to=TensorProto.FLOAT), scale)
        return self._node("Add", scaled, self._constant(self._weights[f"{name}.bias"]))

    def _normalize(self, states: str, name: str) -> str:
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        inputs = states, self._constant(gain), self._constant(bias)
        return self._node("LayerNormalization", *inputs, epsilon=self._weights.config["layer_norm_eps"])

    def _node(self, operator: str, *inputs: str, extra_outputs: Sequence[str] = (), **attributes: Any) -> str:
        name = f"node{len(self._graph.node)}"
        outputs = [name, *(f"{name}.{output}" for output in extra_outputs)]
        self._graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))
        return name

    def _constant(self, value: Any, dtype: str = "float32") -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype=dtype), name))
        return name
