"""Files as people really save them give what clean ones do, or an error that names the cause."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from harness import EXAMPLE, Graph, echo, interpret, opt, refusal, run

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4) % 5


def write_version(version):
    def write(file):
        np.lib.format.write_array(file, VALUES, version=(version, 0))

    return write


def write_as_macos_packs(file):
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("x.npy", "w", force_zip64=True) as member:
            np.save(member, VALUES)
        archive.writestr("__MACOSX/._x.npy", "attributes")


ARRAYS = {
    **{f"version-{version}": write_version(version) for version in (1, 2, 3)},
    "float16": lambda file: np.save(file, VALUES.astype(np.float16)),
    "big-endian-float64": lambda file: np.save(file, VALUES.astype(">f8")),
    "fortran": lambda file: np.save(file, np.asfortranarray(VALUES)),
    "arr_0": lambda file: np.savez_compressed(file, VALUES),
    "zip64": write_as_macos_packs,
    "other-arrays": lambda file: np.savez(file, x=VALUES, names=list("abc"), meta=np.array({})),
}


@pytest.mark.parametrize("form", ARRAYS)
def test_array(form):
    with open("Échantillons 1.NPY", "wb") as file:
        ARRAYS[form](file)
    np.testing.assert_array_equal(echo("Échantillons 1.NPY"), VALUES, strict=True)


def test_integers_of_another_width():
    np.save("samples.npy", VALUES.astype(np.int32))
    np.testing.assert_array_equal(echo("samples.npy", dtype=np.int64), VALUES)
    g = Graph()
    model = g.save(g.Identity(g.input(1, value=np.zeros(1, np.int64))))
    np.save("samples.npy", np.array([2**63], np.uint64))
    assert "cannot hold" in refusal("quant-run", model, "--input=samples.npy")


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotated_photo(orientation, suffix):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x112] = orientation
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    Image.fromarray(pixels).save(f"photo.{suffix}", exif=exif, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(f"photo.{suffix}")))
    actual = echo(f"photo.{suffix}", (1, "h", "w", 3), np.uint8)[0]
    np.testing.assert_allclose(actual.astype(int), expected, atol=2)


@pytest.fixture(name="photos")
def _photos():
    folder = Path("mes photos d’été")  # noqa: RUF001
    folder.mkdir()
    for name, row in zip(["a 1.PNG", "b.jpg", "ç.JPEG"], VALUES, strict=True):
        Image.fromarray(row.reshape(1, 4).astype(np.uint8)).save(folder / name, "PNG")
    for stray in ".DS_Store", "._b.jpg", "Thumbs.db", "README.txt":
        (folder / stray).write_bytes(b"\0")
    return folder


def see_photos(path):
    return echo(path, (1, 1, 1, 4), np.uint8).reshape(-1, 4)


def test_folder(photos):
    np.testing.assert_array_equal(see_photos(photos), VALUES)


LISTS = {
    "list.txt": (
        "\ufeff# photos\r\n{0}/a 1.PNG\r\n\r\n {0}/b.jpg # blurred\r\n{0}/ç.JPEG",
        "utf-8",
    ),
    "windows.LST": ('"{0}\\a 1.PNG"\r\n{0}\\b.jpg\r\n.\\{0}\\ç.JPEG\r\n', "utf-16"),
    "labelled.csv": ('path,label\n"{0}/a 1.PNG",3\n{0}/b.jpg;0\n{0}/ç.JPEG 2\n', "utf-8"),
}


@pytest.mark.parametrize("name", LISTS)
def test_path_list(name, photos):
    text, encoding = LISTS[name]
    Path(name).write_bytes(text.format(photos).encode(encoding))
    np.testing.assert_array_equal(see_photos(name), VALUES)


def test_missing_first_path_is_no_header(photos):
    Path("list.txt").write_text(f"{photos}/gone.jpg\n{photos}/b.jpg")
    assert "list.txt:1:" in refusal("quant-run", EXAMPLE / "model.onnx", "--input=list.txt")


def score(content, status=0):
    """Scores three samples, whose top classes are 3, 0 and 1, against the labels in `content`."""
    Path("folder").mkdir()
    for name, row in zip("abc", VALUES, strict=True):
        np.save(f"folder/{name}.npy", row)
    Path("labels.csv").write_bytes(content)
    g = Graph()
    model = g.save(g.Identity(g.input(1, 4)))
    result = run("quant-run", model, "--input=folder", "--labels=labels.csv", status=status)
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf3\r\n\r\n0 # unsure\r\n2\r\n",
        b'Labels of May\nfile;class;\n"c.jpg";"2";\n;;\n"dir\\b.jpg";"0";\n"a.jpg";"3";\n',
        b"3.000000000000000000e+00\n0.0\n2e0\n",
        b"label\r3\r0\r2\r",
        b"label,file\n2,c.npy\n3,a.npy\n0,b.npy\n",
        b"file\tLabel\tvotes\na\t3\t1\nb\t0\t1\nc\t2\t1\n",
        "3\n0\n2".encode("utf-16"),
    ],
)
def test_labels(content):
    assert "(2 of 3)" in score(content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"3\n0.5\n2", "labels.csv:2: expected a class index"),
        (b"3\n-1\n2", "labels.csv:2: expected a class index"),
        (b"3\ncat\n2", "not 'cat'"),
        (b"x/a 1\ny/a 2\nb 0\nc 1", "several labels for 'folder/a.npy'"),
    ],
)
def test_ambiguous_labels(content, expected):
    assert expected in score(content, status=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config(encoding):
    text = (
        "# mine\r\n\r\nact_scale_min: 1e-4\r\nasymmetry: False\r\nweight_bits: '4.0'  # small\r\n"
    )
    Path("config.yaml").write_bytes(text.encode(encoding))
    clean = "--configure=act_scale_min=0.0001 asymmetry=false weight_bits=4"
    model = EXAMPLE / "model.onnx"
    assert opt(model, "--configure=config=config.yaml") == opt(model, clean)


def test_json_with_comments():
    Path("config.json").write_text('// mine\n{"weight_bits": 4, // small\n"$schema": "a //b"}')
    model = EXAMPLE / "model.onnx"
    assert opt(model, "--configure=config=config.json") == opt(model, "--configure=weight_bits=4")


@pytest.mark.parametrize("spelled", ["'a //b\"c'", '"a //b\\"c"'])
def test_slashes_within_quotes_are_no_comment(spelled):
    g = Graph()
    model = g.save(g.Neg(g.input(2), name='a //b"c'))
    Path("config.yaml").write_text(f"float_node_list: [{spelled}] // It's mine.")
    assert 'float_node_list = ["a //b\\22c"]' in opt(model, "--configure=config=config.yaml")


def test_ir_with_a_byte_order_mark():
    g = Graph()
    model = g.save(g.Neg(g.input(2)))
    Path("model.mlir").write_text(opt(model), "utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(*interpret("model.mlir", g.feeds).values(), -g.feeds["x"])


def test_model_in_pieces():
    """Protobuf merges messages that follow one another, and so fields come in any order."""
    g = Graph()
    path = g.save(g.MatMul(g.MatMul(g.input(1, 8), g.weights(8, 8)), g.weights(8, 8)))
    whole, model = opt(path), onnx.load(path)
    last = onnx.ModelProto()
    last.graph.initializer.append(model.graph.initializer.pop())
    unknown_field = b"\xfa\x07\x03abc"
    Path(path).write_bytes(last.SerializeToString() + unknown_field + model.SerializeToString())
    assert opt(path) == whole


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_interrupted_download(share):
    content = (EXAMPLE / "model.onnx").read_bytes()
    Path("part.onnx").write_bytes(content[: int(share * len(content))])
    assert "truncated" in refusal("quant-opt", "part.onnx")


def save_identity(*shape):
    g = Graph()
    return g.save(g.Identity(g.input(*shape)))


def read_photo(path, shape, **keys):
    Path("image.json").write_text(json.dumps({"image": keys}))
    run(
        "quant-run",
        save_identity(*shape),
        f"--input={path}",
        "--config=image.json",
        "--output=photo.npy",
    )
    return np.load("photo.npy")


def test_sixteen_bit_png_keeps_its_values():
    pixels = np.random.default_rng(0).integers(0, 65536, (5, 7), np.uint16)
    Image.fromarray(pixels).save("deep.png")
    np.testing.assert_array_equal(
        read_photo("deep.png", (1, 1, 5, 7), divisor=1)[0, 0], Image.open("deep.png")
    )
    np.testing.assert_allclose(
        read_photo("deep.png", (1, 1, 5, 7))[0, 0], pixels / 65535, rtol=1e-6
    )


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "1", "LA"])
def test_png_gamma_moves_no_pixel(mode):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4, "big"))
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    Image.fromarray(pixels).convert(mode).save("linear.png", pnginfo=chunks)
    expected = Image.open("linear.png").convert("RGB")
    np.testing.assert_array_equal(read_photo("linear.png", (1, 5, 7, 3), divisor=1)[0], expected)


@pytest.mark.parametrize(
    "rows",
    [
        "{0},1,cat\n{1},0,dog\n",
        "1,{0}\n0,{1}\n",
        "label,file\n1,{0}\n0,{1}\n",
        "{0},1,\n{1},0,\n",
        ",,\nfile,label\n{0},1\n,,\n{1},0\n",
        '1;"{0}";big cat\n0;"{1}";dog\n',
    ],
)
def test_csv_in_any_layout_lists_samples_and_labels(rows):
    names = "a cat.npy", "dog.npy"
    for name, scores in zip(names, ([0, 1], [1, 0]), strict=True):
        np.save(name, np.array(scores, np.float32))
    Path("list.csv").write_text(rows.format(*names))
    said = run("quant-run", save_identity(1, 2), "--input=list.csv", "--labels=list.csv").stdout
    assert "(2 of 2)" in said
