"""ONNX Runtime's fused ops, and the signal and integer ops, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from harness import EXAMPLE, Graph, example_images, interpret, opt, quantize, run
from oracles import assert_close, count_ops, measure_fused, run_ort, worst_sqnr

MS = {"domain": "com.microsoft"}
CASES = {}


def case(**variants):
    """Registers a builder, once for each variant of its keyword arguments."""

    def register(build):
        for name, options in {"plain": {}, **variants}.items():
            CASES[f"{build.__name__}-{name}"] = lambda g, options=options: build(g, **options)
        return build

    return register


def integers(g, values, dtype=np.int32):
    array = np.asarray(values, dtype)
    return g.input(*array.shape, value=array)


def padding_mask(g, kind, keys):
    lengths = np.array([keys, keys - 2])
    rows = np.arange(keys) < lengths[:, None]
    masks = {
        "ends": lengths,
        "both": [*lengths, 1, 0],
        "packed": [*lengths, 1, 2, 10, 0, 5, 10],
        "rows": rows,
        "full": np.stack([rows] * 5, 1),
    }
    return integers(g, masks[kind]) if kind else ""


@case(
    ends={"mask": "ends"},
    both={"mask": "both"},
    packed={"mask": "packed"},
    rows={"mask": "rows", "mask_filter_value": -2.0},
    full={"mask": "full"},
    causal={"unidirectional": 1, "scale": 0.2},
    past={"unidirectional": 1, "past": 3, "mask": "rows"},
    bias={"biased": True},
    widths={"qkv_hidden_sizes": [12, 12, 24]},
)
def attention(g, mask=None, past=0, biased=False, **attributes):
    inputs = [
        g.input(2, 5, 16),
        g.normal(16, 48) / 4,
        g.normal(48),
        padding_mask(g, mask, 5 + past),
    ]
    inputs += [g.input(2, 2, 4, past, 4) if past else "", g.input(1, 4, 5, 5) if biased else ""]
    return g.Attention(*inputs, num_heads=4, outputs=1 + bool(past), **attributes, **MS)


@case(
    ends={"mask": "ends"},
    rows={"mask": "rows"},
    causal={"unidirectional": 1},
    past={"past": 3, "unidirectional": 1},
    bias={"biased": True, "scale": 0.3},
    heads={"by_heads": True},
    packed={"mask": "packed"},
    step={"count": 1, "by_heads": True, "unidirectional": 1},
    more_keys={"count": 3, "unidirectional": 1},
    fewer_keys={"count": 7, "unidirectional": 1},
)
def multi_head(g, mask=None, past=0, biased=False, by_heads=False, count=5, **attributes):
    shape = (2, 4, 5, 4) if by_heads else (2, 5, 16)
    inputs = [g.input(2, count, 16), g.input(*shape), g.input(*shape)]
    inputs += ["" if by_heads else g.normal(48)]
    inputs += [padding_mask(g, mask, 5), g.input(2, 1, 5, 5) if biased else ""]
    inputs += [g.input(2, 4, past, 4) for _ in range(2 * bool(past))]
    return g.MultiHeadAttention(*inputs, num_heads=4, outputs=3 if past else 1, **attributes, **MS)


@case(
    step={"past": 6, "count": 1},
    ragged={"past": 6, "count": 1, "lengths": [6, 3]},
    room={"past": 9, "count": 1, "lengths": [4, 4], "do_rotary": 1},
    more={"past": 4, "count": 3, "lengths": [6]},
    rotary={"do_rotary": 1},
    interleaved={"past": 6, "count": 1, "do_rotary": 1, "rotary_interleaved": 1},
    packed={"packed": True, "do_rotary": 1},
    window={"local_window_size": 2},
    cap={"softcap": 1.5, "scale": 0.5},
    smooth={"smooth_softmax": 1},
    sink={"sink": True},
    padded={"lengths": [4, 2]},
    both_ways={"lengths": [4, 2], "causal": 0},
    borrowed={"past": 5, "fresh": 0, "lengths": [4, 4], "do_rotary": 1},
    borrowed_step={"past": 8, "count": 1, "fresh": 0, "lengths": [6, 3], "do_rotary": 1},
    first_positions={"positions": [[2, 2, 0, 1, 7], [5, 1, 1, 0, 3]], "do_rotary": 1},
    later_positions={"past": 6, "count": 1, "positions": [[2], [9]], "do_rotary": 1},
)
def group_query(
    g,
    past=0,
    count=5,
    fresh=None,
    lengths=None,
    positions=None,
    packed=False,
    sink=False,
    **attributes,
):
    lengths = lengths or [past + count - 1] * 2
    batch = len(lengths)
    if packed:
        inputs = [g.input(batch, count, 128), "", ""]
    else:
        inputs = [g.input(batch, count, 64)]
        inputs += [g.input(batch, count if fresh is None else fresh, 32) for _ in range(2)]
    inputs += [g.input(batch, 2, past, 16) for _ in range(2)]
    inputs += [integers(g, lengths), integers(g, max(lengths) + 1)]
    angles = g.normal(12, 8)
    inputs += [np.cos(angles), np.sin(angles)] if "do_rotary" in attributes else ["", ""]
    inputs += [integers(g, positions, np.int64)] if positions else []
    inputs += ["", "", g.normal(4)] if sink else []
    return g.GroupQueryAttention(
        *inputs, num_heads=4, kv_num_heads=2, outputs=3, **attributes, **MS
    )


@case(
    offset={"positions": [2]},
    heads={"shape": (2, 3, 4, 8), "interleaved": 1},
    part={"shape": (2, 4, 48), "num_heads": 3, "rotary_embedding_dim": 8},
    wide_cache={"shape": (2, 4, 24), "num_heads": 3, "rotary_embedding_dim": 4},
)
def rotary(g, shape=(2, 4, 24), positions=((0, 1, 2, 3), (5, 6, 0, 2)), **attributes):
    angles = g.normal(9, 4)
    inputs = g.input(*shape), integers(g, positions, np.int64), np.cos(angles), np.sin(angles)
    return g.RotaryEmbedding(*inputs, **attributes, **MS)


@case(bare={"segments": False}, positions={"positions": True})
def embedding(g, segments=True, positions=False):
    inputs = [
        integers(g, g.random.integers(0, 40, (2, 5))),
        integers(g, np.eye(2, 5)) if segments else "",
    ]
    inputs += [g.normal(40, 16), g.normal(9, 16), g.normal(2, 16) if segments else ""]
    inputs += [g.normal(16), g.normal(16), padding_mask(g, "rows", 5)]
    inputs += [integers(g, [[4, 3, 2, 1, 8]] * 2)] if positions else []
    return g.EmbedLayerNormalization(*inputs, outputs=3, **MS)


@case(simplified={"op": "SkipSimplifiedLayerNormalization", "count": 2}, bare={"count": 1})
def skip_norm(g, op="SkipLayerNormalization", count=3):
    inputs = [g.input(2, 3, 8), g.input(2, 3, 8), *(g.normal(8) for _ in range(count))]
    return getattr(g, op)(*inputs, epsilon=0.01, outputs=4, **MS)[::3]


@case()
def simplified_norm(g):
    return g.SimplifiedLayerNormalization(g.input(2, 3, 8), g.normal(8), epsilon=0.01, axis=-1)


@case(
    fast={"op": "FastGelu"}, quick={"op": "QuickGelu", "count": 0}, exact={"op": "Gelu", "count": 0}
)
def gelu(g, op="BiasGelu", count=1):
    return getattr(g, op)(g.input(2, 3, 8), *[g.normal(8)] * count, **MS)


@case(
    transposed={"transA": 1, "transB": 1, "alpha": 0.5},
    batches={"transBatchA": 1, "transBatchB": 1, "transB": 1, "constant": False},
)
def fused_matmul(g, constant=True, **attributes):
    return g.FusedMatMul(
        g.input(4, 4, 4), g.normal(4, 4) if constant else g.input(4, 4, 4), **attributes, **MS
    )


@case(
    clip={"activation": "Clip", "activation_params": [-0.5, 1.0]},
    leaky={"activation": "LeakyRelu", "activation_params": [0.2], "residual": True},
    gate={"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    tanh={"activation": "Tanh"},
)
def fused_conv(g, activation="Relu", residual=False, **attributes):
    x = g.input(1, 4, 6, 6)
    inputs = [x, g.weights(4, 4, 3, 3), g.normal(4), *[x] * residual]
    return g.FusedConv(*inputs, activation=activation, pads=[1] * 4, **attributes, **MS)


@case()
def fused_gemm(g):
    inputs = g.input(3, 8), g.normal(4, 8), g.normal(4)
    return g.FusedGemm(*inputs, transB=1, activation="LeakyRelu", activation_alpha=0.1, **MS)


@case(
    two={"bits": 2}, eight={"bits": 8}, zeros={"zeros": True}, partial={"depth": 40, "zeros": True}
)
def few_bits(g, bits=4, depth=96, zeros=False):
    blocks = -(-depth // 32)
    inputs = [
        g.input(2, 3, depth),
        g.random.integers(0, 256, (5, blocks, 4 * bits), np.uint8),
        g.normal(5 * blocks),
    ]
    inputs += [
        g.random.integers(0, 256, 5 * -(-blocks * bits // 8), np.uint8) if zeros else "",
        "",
        g.normal(5),
    ]
    return g.MatMulNBits(*inputs, K=depth, N=5, bits=bits, block_size=32, **MS)


def make_table(g, kind, *shape):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    low, high = {"UINT8": (0, 256), "UINT4": (0, 16), "INT4": (-8, 8)}[kind]
    return g.random.integers(low, high, shape).astype(dtype)


@case(
    zeros={"zeros": True},
    short_rows={"shape": (10, 24), "scales": (10, 2), "zeros": True},
    planes={"shape": (10, 2, 32), "scales": (10, 2, 2), "quantize_axis": 2},
    narrow={"kind": "UINT4", "shape": (10, 64), "scales": (10, 1), "block_size": 128},
    signed={"kind": "INT4", "shape": (10, 64), "zeros": True},
    columns={
        "kind": "UINT4",
        "shape": (64, 10),
        "scales": (2, 10),
        "zeros": True,
        "gather_axis": 1,
        "quantize_axis": 0,
    },
)
def table(g, kind="UINT8", shape=(10, 32), scales=(10, 2), zeros=False, **attributes):
    g.opset = 21
    inputs = [make_table(g, kind, *shape), integers(g, [[1, 9, -2]], np.int64), g.normal(*scales)]
    if zeros:
        inputs += [make_table(g, kind, *((10, 1) if kind == "UINT8" else scales))]
    return g.GatherBlockQuantized(*inputs, **{"block_size": 32} | attributes, **MS)


@case(
    start={"has_past": False},
    step={"length": 1, "activation": "silu"},
    dilated={"dilation": 2, "channels_last": 1},
)
def causal_conv(g, length=5, has_past=True, dilation=1, channels_last=0, **attributes):
    def frames(count):
        return g.input(*((2, count, 4) if channels_last else (2, 4, count)))

    inputs = [frames(length), g.normal(4, 1, 3), g.normal(4)]
    inputs += [frames(2 * dilation)] if has_past else []
    return g.CausalConvWithState(
        *inputs, outputs=2, dilation=dilation, channels_last=channels_last, **attributes, **MS
    )


@case(full={"onesided": 0}, bare={"windowed": False})
def stft(g, windowed=True, **attributes):
    return g.STFT(g.input(2, 100, 1), 7, g.normal(20) if windowed else "", 20, **attributes)


@case(inverse={"inverse": 1, "parts": 2}, half={"onesided": 1}, longer={"length": 17, "parts": 2})
def dft(g, parts=1, length="", **attributes):
    return g.DFT(g.input(2, 11, 3, parts), length, **attributes)


@case(linear={"mode": "linear"})
def crop_and_resize(g, mode="nearest"):
    region = np.array([0, 0, -0.2, 0.1, 1, 1, 0.7, 1.2], np.float32)
    return g.Resize(
        *(g.input(1, 2, 7, 9), region, "", [1, 2, 5, 6]),
        mode=mode,
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=3.0,
    )


@case(
    ceil={"nearest_mode": "ceil"},
    round={"nearest_mode": "round_prefer_floor"},
    linear={"mode": "linear"},
)
def keras_resize(g, nearest_mode="floor", **attributes):
    g.opset = 12
    return g.Resize(
        *(g.input(1, 2, 4, 6), np.zeros(0, np.float32), [1.0, 1.0, 2.0, 1.5]),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode=nearest_mode,
        **attributes,
    )


def build(name):
    g = Graph()
    outputs = CASES[name](g)
    return g, g.save(*([outputs] if isinstance(outputs, str) else outputs))


@pytest.mark.parametrize("name", CASES)
def test_runs_natively_and_is_written_back(name):
    g, model = build(name)
    expected = run_ort(model, g.feeds)
    assert_close(interpret(model, g.feeds), expected)
    opt(model, "-o", "model.mlir")
    opt("model.mlir", "-o", "copy.onnx")
    assert count_ops("copy.onnx") == count_ops(model)
    assert_close(run_ort(Path("copy.onnx"), g.feeds), expected)


@pytest.mark.parametrize(
    "name", [name for name in CASES if not name.startswith(("stft", "dft", "crop", "keras"))]
)
def test_target_without_the_domain_gets_standard_ops(name):
    g, model = build(name)
    opt(model, "--configure=target=openvino", "-o", "opened.onnx")
    assert {node.domain for node in onnx.load("opened.onnx").graph.node} == {""}
    assert_close(run_ort(Path("opened.onnx"), g.feeds), run_ort(model, g.feeds))


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in CASES
        if name.startswith(("attention", "embedding", "fused_")) and "batches" not in name
    ],
)
def test_weights_are_quantized(name):
    g, model = build(name)
    Path("samples").mkdir()
    np.savez("samples/0.npz", **g.feeds)
    exported = quantize(model, "samples", "repair=false")
    # The five positions fold into a constant.
    large = [
        t
        for t in onnx.load(exported).graph.initializer
        if len(t.dims) > 1 and min(t.dims[:2]) > 1 and t.dims != [5, 16]
    ]
    assert large
    assert {tensor.data_type for tensor in large} == {onnx.TensorProto.INT8}
    assert count_ops(exported)["MultiHeadAttention"] == name.startswith("attention")
    assert measure_fused(exported, model, g.feeds) > 25


def test_weightless_ones_stay_fused_between_quantized_layers():
    g = Graph()
    x = g.input(2, 3, 16)
    hidden = g.BiasGelu(g.MatMul(x, g.normal(16, 32) / 4), g.normal(32), **MS)
    y = g.SkipLayerNormalization(g.MatMul(hidden, g.normal(32, 16) / 5), x, g.normal(16), **MS)
    model = g.save(g.MatMul(y, g.normal(16, 16)))
    exported = quantize(model, g.samples(64))
    ops = count_ops(exported)
    assert (ops["BiasGelu"], ops["SkipLayerNormalization"], ops["QuantizeLinear"]) == (1, 1, 3)
    assert measure_fused(exported, model, g.feeds) > 30


@pytest.mark.parametrize("name", ["group_query-borrowed", "multi_head-step", "attention-packed"])
def test_form_is_told_at_run_time_where_extents_are_open(name):
    g, model = build(name)
    proto = onnx.load(model)
    for port in proto.graph.input:
        for dim in port.type.tensor_type.shape.dim[:-1] or port.type.tensor_type.shape.dim:
            dim.dim_param = ""
    onnx.save(proto, model)
    assert_close(interpret(model, g.feeds), run_ort(model, g.feeds))


@pytest.mark.parametrize(("capacity", "steps"), [(3, [7, 1, 2]), (5, [2, 1, 1, 1, 1, 1, 1, 6])])
def test_windowed_cache_holds_what_onnx_runtime_keeps(capacity, steps):
    g = Graph()
    inputs = [g.input(1, 1, width, declared=[1, "count", width]) for width in (64, 32, 32)]
    inputs += [g.input(1, 2, capacity, 16) for _ in range(2)]
    inputs += [integers(g, [0]), integers(g, 1)]
    angles = g.normal(16, 8)
    attributes = {"local_window_size": 3, "sliding_window_cache": 1, "do_rotary": 1}
    result, *presents = g.GroupQueryAttention(
        *inputs,
        np.cos(angles),
        np.sin(angles),
        num_heads=4,
        kv_num_heads=2,
        outputs=3,
        **attributes,
        **MS,
    )
    model = g.save(result, *presents)
    caches = [g.feeds[name] for name in inputs[3:5]]
    for count, total in zip(steps, np.cumsum(steps), strict=True):
        arrays = [g.normal(1, count, width) for width in (64, 32, 32)]
        arrays += [*caches, np.int32([total - 1]), np.array(total, np.int32)]
        feeds = dict(zip(inputs, arrays, strict=True))
        ours, theirs = interpret(model, feeds), run_ort(model, feeds)
        # The rows behind the resident ones are unspecified, and we leave them at zero.
        resident = int(ours[presents[0]][0, 0].any(-1).sum())
        assert resident >= min(total, 3)
        for name in presents:
            theirs[name][:, :, resident:] = 0
        assert_close(ours, theirs)
        caches = [ours[name] for name in presents]


def test_noise_is_seeded_and_stays_random_in_the_file():
    g = Graph()
    x = g.input(100, 100)
    normal, other = (g.RandomNormalLike(x, mean=2.0, scale=3.0) for _ in range(2))
    uniform = g.RandomUniform(shape=[100, 100], low=-1.0, high=5.0, seed=3.0)
    model = g.save(normal, other, uniform, g.MatMul(g.Add(x, normal), g.weights(100, 100)))
    ours = interpret(model, g.feeds)
    assert (ours[normal].mean(), ours[normal].std()) == pytest.approx((2, 3), abs=0.1)
    assert abs(np.corrcoef(ours[normal].ravel(), ours[other].ravel())[0, 1]) < 0.05
    assert np.histogram(ours[uniform], 6, (-1, 5))[0] == pytest.approx([10000 / 6] * 6, rel=0.1)
    exported = quantize(model, g.samples())
    assert worst_sqnr(interpret(exported, g.feeds), ours) > 30
    randoms = [
        node for node in onnx.load(exported).graph.node if node.op_type == "RandomNormalLike"
    ]
    assert [{a.name for a in node.attribute} for node in randoms] == [{"mean", "scale"}] * 2


def test_judges_a_file_of_the_dynamic_quantizer():
    quantization.quantize_dynamic(
        EXAMPLE / "model.onnx", "dynamic.onnx", weight_type=quantization.QuantType.QUInt8
    )
    assert {"DynamicQuantizeLinear", "ConvInteger", "MatMulInteger"} <= set(
        count_ops("dynamic.onnx")
    )
    feeds = example_images()
    assert worst_sqnr(interpret("dynamic.onnx", feeds), run_ort(Path("dynamic.onnx"), feeds)) > 50
    said = run(
        "quant-run", "dynamic.onnx", "--input=feeds.npz", f"--reference={EXAMPLE / 'model.onnx'}"
    )
    assert "SQNR" in said.stdout


def test_bfloat16_model_keeps_its_ports():
    bfloat16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    g = Graph(opset=22)
    x, weights = g.normal(4, 16), g.normal(16, 8)
    model = g.save(
        g.Relu(g.MatMul(g.input(4, 16, value=x.astype(bfloat16)), weights.astype(bfloat16)))
    )
    exported = quantize(model, g.samples())
    graph = onnx.load(exported).graph
    assert {p.type.tensor_type.elem_type for p in (*graph.input, *graph.output)} == {
        onnx.TensorProto.BFLOAT16
    }
    assert count_ops(exported)["DequantizeLinear"] == 2
    (result,) = interpret(exported, {"x": x}).values()
    assert worst_sqnr({"y": result}, {"y": np.maximum(x @ weights, 0)}) > 28
