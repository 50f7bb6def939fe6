"""Writes a BERT-like sentence-transformers model as quantised ONNX, for a model whose own files have none.

It needs no PyTorch. `python benches/export_model.py NAME FOLDER` fills a folder that `--model` takes.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.numpy import load_file


class Graph:
    def __init__(self, weights: dict[str, NDArray[np.float32]], epsilon: float) -> None:
        self.weights, self.epsilon = weights, epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        self.constants.append(onnx.numpy_helper.from_array(np.array(value, order="C"), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(onnx.helper.make_node(operator, inputs, [f"n{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def linear(self, values: str, name: str) -> str:
        product = self.node("MatMul", values, self.constant(self.weights[f"{name}.weight"].T))
        return self.node("Add", product, self.constant(self.weights[f"{name}.bias"]))

    def normalised_sum(self, first: str, second: str, name: str) -> str:
        scale, bias = (self.constant(self.weights[f"{name}.LayerNorm.{it}"]) for it in ("weight", "bias"))
        return self.node("LayerNormalization", self.node("Add", first, second), scale, bias, epsilon=self.epsilon)

    def embeddings(self) -> str:
        def looked_up(name: str, places: str) -> str:
            return self.node("Gather", self.constant(self.weights[f"embeddings.{name}_embeddings.weight"]), places)

        words = self.node("Add", looked_up("word", "input_ids"), looked_up("token_type", "token_type_ids"))
        return self.normalised_sum(words, looked_up("position", "position_ids"), "embeddings")

    def layer(self, values: str, mask: str, name: str, heads: int, width: int) -> str:
        def by_head(part: str, order: list[int]) -> str:
            shape = self.constant([0, 0, heads, width // heads])
            whole = self.linear(values, f"{name}.attention.self.{part}")
            return self.node("Transpose", self.node("Reshape", whole, shape), perm=order)

        scores = self.node("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        scores = self.node("Mul", scores, self.constant(np.float32((width // heads) ** -0.5)))
        shares = self.node("Softmax", self.node("Add", scores, mask), axis=-1)
        mixed = self.node("Transpose", self.node("MatMul", shares, by_head("value", [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        mixed = self.linear(self.node("Reshape", mixed, self.constant([0, 0, width])), f"{name}.attention.output.dense")
        values = self.normalised_sum(mixed, values, f"{name}.attention.output")
        inner = self.node("Gelu", self.linear(values, f"{name}.intermediate.dense"))
        return self.normalised_sum(self.linear(inner, f"{name}.output.dense"), values, f"{name}.output")


def network(name: str) -> onnx.ModelProto:
    config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
    graph = Graph(load_file(hf_hub_download(name, "model.safetensors")), config["layer_norm_eps"])
    present = graph.node("Cast", graph.node("Unsqueeze", "attention_mask", graph.constant([1, 2])), to=1)
    mask = graph.node("Mul", graph.node("Sub", present, graph.constant(np.float32(1))), graph.constant(np.float32(1e4)))
    values, width = graph.embeddings(), config["hidden_size"]
    for layer in range(config["num_hidden_layers"]):
        values = graph.layer(values, mask, f"encoder.layer.{layer}", config["num_attention_heads"], width)
    graph.nodes[-1].output[0] = "last_hidden_state"
    names = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
    inputs = [onnx.helper.make_tensor_value_info(it, onnx.TensorProto.INT64, ["texts", "tokens"]) for it in names]
    output = onnx.helper.make_tensor_value_info("last_hidden_state", onnx.TensorProto.FLOAT, ["texts", "tokens", width])
    whole = onnx.helper.make_graph(graph.nodes, "encoder", inputs, [output], graph.constants)
    return onnx.helper.make_model(whole, opset_imports=[onnx.helper.make_opsetid("", 20)], ir_version=9)


def export(name: str, folder: Path) -> None:
    """The tokeniser comes last, so a folder that has it is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    quantize_dynamic(network(name), folder / "model_quantized.onnx", per_channel=True, weight_type=QuantType.QInt8)
    shutil.copyfile(hf_hub_download(name, "tokenizer.json"), folder / "tokenizer.json")


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
