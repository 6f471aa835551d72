"""A model's folder and its external data are written whole, and lose or leak nothing."""

import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import quant_opt
from harness import (
    EXAMPLE,
    Graph,
    execute,
    opt,
    quantize_example,
    read_tree,
    refusal,
    run,
    save_with_data,
)
from oracles import run_ort

QUANTIZE = "--quantize-pipeline=data=source/calibration.npz"
NEEDED = {"config.json", "model.onnx.json", "tokenizer.json", "1_Pooling/config.json", "voices.bin"}


@pytest.fixture(autouse=True)
def _source():
    Path("source/1_Pooling").mkdir(parents=True)
    save_with_data(EXAMPLE / "model.onnx", "source/model.onnx", "blob")
    shutil.copy(EXAMPLE / "calibration.npz", "source")
    for name in NEEDED:
        Path("source", name).write_text(json.dumps({"file": name}))
    for name in ("pytorch_model.bin", "weights.bin", "model.safetensors"):
        Path("source", name).write_bytes(bytes(100))


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_folder_holds_what_loaders_need_and_no_input_or_checkpoint():
    Path("source/keys.yaml").write_text("weight_bits: 8")
    Path("source/picked").mkdir()
    with open("source/picked/sample.npy", "wb") as file:
        np.save(file, np.load("source/calibration.npz")["image"][0])
    report = "--quant-report=output=source/report.html"
    opt("source", "--calibrate=data=source/picked statistics.save_path=source/kept", report)
    opt("source", QUANTIZE, "-o", "source/earlier")
    remark = run("quant-opt", "source", f"{QUANTIZE} config=source/keys.yaml", "-o", "out").stderr
    files = read_tree("out")
    assert files.pop("model.onnx") == quantize_example().read_bytes()
    assert files == {name: Path("source", name).read_bytes() for name in NEEDED}
    assert "does not get 'calibration.npz'" in remark


def test_second_model_keeps_the_data_that_it_shares():
    shutil.copy("source/model.onnx", "source/model.onnx.vision.onnx")
    config = {"model": {"decoder": {"filename": "model.onnx"}}, "filters": "filters.npy"}
    Path("source/genai_config.json").write_text(json.dumps(config))
    np.save("source/filters.npy", np.ones(3))
    opt("source", QUANTIZE, "-o", "out")
    assert onnx.load("out/model.onnx.vision.onnx") == onnx.load("source/model.onnx")
    assert Path("out/filters.npy").exists()


def test_copy_does_not_replace_the_configuration():
    Path("config.json").write_text('{"weight_bits": 8}')
    before = read_tree()
    message = refusal("quant-opt", "source", f"{QUANTIZE} config=config.json", "-o", ".")
    assert "over the configuration" in message
    with pytest.raises(quant_opt.Error, match="over the configuration"):
        quant_opt.quantize("source", "source/calibration.npz", "config.json").save(".")
    assert read_tree() == before


def test_new_report_takes_the_place_of_an_old_one():
    Path("source/report.json").write_text('{"old": true}')
    opt("source", f"{QUANTIZE} report=out/report.html", "-o", "out")
    assert json.loads(Path("out/report.json").read_text())["grade"] == "good"
    message = refusal("quant-opt", "source", f"{QUANTIZE} report=out/config.html", "-o", "out")
    assert "over its figures of the report" in message


@pytest.mark.parametrize("copy", ["cp -rs $PWD/source out", "mkdir out; ln -s $PWD/source/* out"])
def test_links_in_the_output_folder_are_replaced(copy):
    execute("sh", "-c", copy)
    before = read_tree("source")
    opt("source", QUANTIZE, "-o", "out")
    assert read_tree("source") == before
    assert Path("out/model.onnx").read_bytes() == quantize_example().read_bytes()
    assert not any(Path("out", name).is_symlink() for name in {*NEEDED, "1_Pooling"})


def test_source_of_links_into_the_output_is_refused():
    execute("sh", "-c", "cp -rs $PWD/source links")
    before = read_tree("source")
    assert "over the model" in refusal("quant-opt", "links", QUANTIZE, "-o", "source")
    assert read_tree("source") == before


def test_full_disk_leaves_the_folder_as_it_was():
    opt("source", f"{QUANTIZE} weight_only", "-o", "out")
    Path("source/tokenizer.json").write_bytes(bytes(2_000_000))
    before = read_tree()
    for output in ("out", "new"):
        message = refusal("quant-opt", "source", QUANTIZE, "-o", output, within=["--fsize=1000000"])
        assert f"cannot write '{output}/tokenizer.json'" in message
    assert read_tree() == before
    assert not Path("new").exists()


def test_permissions_follow_the_umask_and_the_originals():
    Path("source/config.json").chmod(0o600)
    earlier = os.umask(0o002)
    try:
        opt("source", QUANTIZE, "-o", "out")
    finally:
        os.umask(earlier)
    modes = [get_mode(Path("out", name)) for name in ("", "1_Pooling", "model.onnx", "config.json")]
    assert modes == [0o775, 0o775, 0o664, 0o600]


def test_many_files_need_few_descriptors():
    for index in range(300):
        Path(f"source/{index}.txt").write_text(str(index))
    run("quant-opt", "source", QUANTIZE, "-o", "out", within=["--nofile=200"])
    assert Path("out/299.txt").read_text() == "299"


def test_python_result_survives_chdir_and_changes_to_its_files(monkeypatch):
    config = {"float_node_list": ["net.conv"]}
    result = quant_opt.quantize("source", "source/calibration.npz", config)
    expected = result.to_onnx()
    Path("source/blob").write_bytes(b"")
    np.savez("source/calibration.npz", image=np.load(EXAMPLE / "test.npz")["image"][:3])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    result.save("out")
    assert read_tree("out").keys() == {"model.onnx", *NEEDED}
    assert Path("out/model.onnx").read_bytes() == expected
    assert result.report()["samples"] == 3


def write_huge_model(first):
    """Looks up rows in a table of 2.1 GB, whose file is a hole but for its first element."""
    g = Graph()
    shape = (2**19 + 8, 2**10)
    with open("table", "wb") as file:
        file.write(np.float32(first).tobytes())
        file.truncate(4 * shape[0] * shape[1])
    table = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=shape)
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    g.initializers.append(table)
    return g.save(g.Gather("table", g.input(1, value=np.int64([0]))), path="huge.onnx"), g.feeds


def test_data_of_over_2_gb_follows_its_model():
    Path("store").mkdir()
    Path("store/real.onnx").touch(0o600)
    Path("link.onnx").symlink_to("store/real.onnx")
    for first in (1, 2):
        model, feeds = write_huge_model(first)
        opt(model, "-o", "link.onnx")
        (data,) = Path().rglob("*.data")
        assert (data.parent.name, get_mode(data)) == ("store", 0o600)
    (rows,) = run_ort(Path("store/real.onnx"), feeds).values()
    assert rows[0, 0] == 2
    assert "gather" in opt("link.onnx", "--list-nodes")

    # A copy of the model still needs the data.
    shutil.copy("store/real.onnx", "store/real.onnx.bak")
    opt(EXAMPLE / "model.onnx", "-o", "link.onnx")
    assert data.exists()
    shutil.move("store/real.onnx.bak", "store/real.onnx")
    opt(EXAMPLE / "model.onnx", "-o", "link.onnx")
    assert not data.exists()


def add_second_model():
    g = Graph()
    return g.save(g.conv(g.input(1, 1, 28, 28), 1, 8), path="source/second.onnx")


def test_each_model_of_a_folder_is_quantized():
    second = add_second_model()
    shutil.copy(second, "source/second_O2.onnx")
    shutil.copy(quantize_example(), "source/model.int8.onnx")
    opt("source", QUANTIZE, "-o", "out")
    files = read_tree("out")
    assert files.keys() == NEEDED | {"model.onnx", "second.onnx"}
    for name in "model.onnx", "second.onnx":
        opt(f"source/{name}", QUANTIZE, "-o", "alone.onnx")
        assert files[name] == Path("alone.onnx").read_bytes()
    images = np.load("source/calibration.npz")["image"]
    result = quant_opt.quantize("source", iter(images))
    result.save("from-python")
    assert read_tree("from-python") == files
    assert result.parts["second.onnx"].to_onnx() == files["second.onnx"]
    with pytest.raises(quant_opt.Error, match=r"parts\['model.onnx'\]"):
        result.run(images[0])


def test_models_may_lie_in_a_subfolder():
    Path("source/onnx").mkdir()
    for name in "model.onnx", "blob":
        Path("source", name).rename(f"source/onnx/{name}")
    shutil.copy("source/onnx/model.onnx", "source/onnx/model_qint8_avx512_vnni.onnx")
    opt("source", QUANTIZE, "-o", "out")
    files = read_tree("out")
    assert files.keys() == NEEDED | {"onnx/model.onnx"}
    assert files["onnx/model.onnx"] == quantize_example().read_bytes()


def test_failure_of_a_later_model_writes_nothing():
    Path("source/second.onnx").write_bytes(b"no model")
    assert "second.onnx" in refusal("quant-opt", "source", QUANTIZE, "-o", "out")
    assert not Path("out").exists()


def test_several_models_cannot_share_one_file():
    add_second_model()
    assert "or give -o a folder" in refusal("quant-opt", "source", QUANTIZE, "-o", "out.onnx")
    for key in "report=report.html", "statistics.save_path=kept":
        assert "holds several" in refusal("quant-opt", "source", f"{QUANTIZE} {key}", "-o", "out")
    with pytest.raises(quant_opt.Error, match="holds several"):
        quant_opt.quantize("source", "source/calibration.npz", {"statistics.save_path": "kept"})
    assert os.listdir() == ["source"]
