"""Compiles and simulates a QDQ file for Qualcomm's HTP, through ONNX Runtime."""

import functools
from pathlib import Path

import onnx
import onnxruntime
import onnxruntime_qnn


@functools.cache
def find_devices():
    name = onnxruntime_qnn.get_ep_name()
    onnxruntime.register_execution_provider_library(name, onnxruntime_qnn.get_library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == name]


def compile_whole(path):
    """Returns the session, which has the whole model as one partition."""
    Path("context.onnx").unlink(missing_ok=True)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_embed_mode", "1")
    options.add_session_config_entry("ep.context_file_path", "context.onnx")
    chip = {"htp_arch": "73", "soc_model": "43", "vtcm_mb": "8"}
    backend = {
        "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
        "offload_graph_io_quantization": "0",
    }
    options.add_provider_for_devices(find_devices(), chip | backend)
    session = onnxruntime.InferenceSession(path, options)
    assert [node.op_type for node in onnx.load("context.onnx").graph.node] == ["EPContext"]
    return session


def run_whole(path, feeds):
    session = compile_whole(path)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_on_integers(path):
    """The chip would also take a float node, and run it in f16."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    kinds = {
        port.name: port.type.tensor_type.elem_type for port in (*graph.value_info, *graph.output)
    }
    for node in graph.node:
        if (
            not node.op_type.endswith("uantizeLinear")
            and kinds[node.output[0]] == onnx.TensorProto.FLOAT
        ):
            readers = {other.op_type for other in graph.node if node.output[0] in other.input}
            assert readers == {"QuantizeLinear"}, (node.name, readers)
