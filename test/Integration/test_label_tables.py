"""Lists and labels as pandas, R and spreadsheets write them, and the order of sample files."""

from pathlib import Path

import numpy as np
import pytest

from harness import EXAMPLE, Graph, refusal, run

CLASSES = 12


def write_samples(classes):
    """Saves a model, and for each path a sample that the model gives that class."""
    for path, index in classes.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.eye(CLASSES, dtype=np.float32)[index])
    g = Graph()
    g.save(g.Identity(g.input(1, CLASSES)))


def score(text, samples="set", status=0):
    Path("labels.csv").write_text(text, newline="")
    arguments = "model.onnx", f"--input={samples}", "--labels=labels.csv"
    result = run("quant-run", *arguments, status=status)
    return result.stdout + result.stderr


def list_classes(samples):
    run("quant-run", "model.onnx", f"--input={samples}", "--output=scores.npy")
    return np.load("scores.npy").reshape(-1, CLASSES).argmax(1).tolist()


@pytest.mark.parametrize(
    "names",
    [
        ["0", "1", "2", "10", "11", "100"],
        ["frame_2", "frame_010", "frame_11", "frame_0100"],
        ["a9_z", "a10_b2", "a10_b10", "b1"],
        ["take2/9", "take2/10", "take10/1"],
        ["9" * 25, "1" + "0" * 25],
    ],
)
def test_files_run_in_numeric_order(names):
    write_samples({f"set/{name}.npy": index for index, name in enumerate(names)})
    assert list_classes("set") == list(range(len(names)))


@pytest.mark.parametrize("pattern", ["set/{}.npy", "set/{}/a.npy"])
def test_labels_in_alphabetical_order_are_found_out(pattern):
    write_samples({pattern.format(index): index for index in range(CLASSES)})
    assert "(12 of 12)" in score("\n".join(map(str, range(CLASSES))))
    said = score("\n".join(sorted(map(str, range(CLASSES)))), status=1)
    assert "but 12 with the files in alphabetical order" in said


# Each table gives 0.npy, 1.npy and 2.npy the classes 2, 0 and 1.
TABLES = {
    "pandas": ",file,label\n0,2.npy,1\n1,0.npy,2\n2,1.npy,0\n",
    "pandas-twice": ",Unnamed: 0,file,digit\n0,7,2.npy,1\n1,3,0.npy,2\n2,4,1.npy,0\n",
    "pandas-unnamed-columns": ",0,1\n0,2.npy,1\n1,0.npy,2\n2,1.npy,0\n",
    "pandas-numbered-header": "0,1\n2.npy,1\n0.npy,2\n1.npy,0\n",
    "pandas-series": ",0\n0,2\n1,0\n2,1\n",
    "pandas-ids": ",id,label\n0,2,1\n1,0,2\n2,1,0\n",
    "pandas-label-first": ",label,name,file\n0,1,b,2.npy\n1,2,c,0.npy\n2,0,a,1.npy\n",
    "class-names-too": "file,class,class_id,width\n2.npy,b,1,8\n0.npy,c,2,8\n1.npy,a,0,8\n",
    "ids": "image_id,digit\n2,1\n0,2\n1,0\n",
    "r": '"file" "label"\n"1" "2.npy" 1\n"2" "0.npy" 2\n"3" "1.npy" 0\n',
    "decimal-commas": "Datei;Klasse;Wert\r\n2.npy;1,0;0,5\r\n0.npy;2,0;0,7\r\n1.npy;0,0;0,9\r\n",
    "title": "sep=,\nExported,2024\n,,\nfile,label,\n2.npy,1,\n0.npy,2,\n1.npy,0,\nTotal,3,\n",
    "captions": 'file,text,label\n2.npy,"a, 4\n# ""b"", 5",1\n0.npy,x;y,2\n1.npy,5" nail,0\n',
    "mxnet": "1\t1.000000\t2.npy\n2\t2.000000\t0.npy\n0\t0.000000\t1.npy\n",
    "caffe": "# file class\n2.npy 1\n0.npy   2\n1.npy 0\n",
    "more-rows": "file,label\n7.npy,cat\n2.npy,1\n8.npy,5\n0.npy,2\n1.npy,0\n",
    "joined": "label\n2\nlabel\n0\n1\n",
    "bars": "|file|label\n0|2.npy|1\n1|0.npy|2\n2|1.npy|0\n",
    "by-line": "2\n0\n1\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_table_of_labels(form):
    write_samples({"set/0.npy": 2, "set/1.npy": 0, "set/2.npy": 1})
    assert "(3 of 3)" in score(TABLES[form])


@pytest.mark.parametrize(
    "form",
    ["pandas", "pandas-numbered-header", "r", "decimal-commas", "captions", "mxnet", "caffe"],
)
def test_table_is_a_list_too(form):
    write_samples({"0.npy": 2, "1.npy": 0, "2.npy": 1})
    assert "(3 of 3)" in score(TABLES[form], samples="labels.csv")
    assert list_classes("labels.csv") == [1, 2, 0]


def test_rows_follow_the_samples_of_one_array():
    write_samples({})
    np.save("all.npy", np.eye(CLASSES, dtype=np.float32)[[1, 2, 0]])
    assert "(3 of 3)" in score(TABLES["pandas"], samples="all.npy")


@pytest.mark.parametrize(
    "text",
    [
        "path,label\ndog/1.npy,5\ncat/1.npy,3\ncat/2.npy,4\n",
        "C:\\data\\dog\\1.jpg;5\nC:\\data\\cat\\1.jpg;3\nC:\\data\\cat\\2.jpg;4\n",
        "folder,file,label\ndog,1.npy,5\ncat,1.npy,3\ncat,2.npy,4\n",
    ],
)
def test_class_folders_may_reuse_file_names(text):
    write_samples({"set/cat/1.npy": 3, "set/cat/2.npy": 4, "set/dog/1.npy": 5})
    assert "(3 of 3)" in score(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cat/1.npy,3\n", "labels.csv:1: 'cat/1.npy' fits both"),
        ("cat/1.npy,3,7\ndog/1.npy,5,7\n", "columns 2 and 3 could both hold the classes"),
        (",file,label\n0,cat/1.npy,cat\n1,dog/1.npy,dog\n", "expected a class index"),
        ("file,label,width\ncat/1.npy,cat,3\ndog/1.npy,dog,5\n", "labels.csv:2: expected a class"),
        ("file,label\ncat/1.npy,3\ndog/1.npy,\n", "labels.csv:3: expected a class index"),
        ("a.jpg,3\nb.jpg,5\n", "labels.csv:1: 'a.jpg' is none of the samples"),
        ('cat/1.npy,3\n"dog/1.npy,5\n', "labels.csv:2: a quote is never closed"),
        ("0\n3\n5\n", "if the first 0 is a header"),
        ("file,label\n", "labels.csv: holds no labels"),
        ("# nothing\n", "labels.csv: holds no labels"),
    ],
)
def test_doubtful_table_is_refused(text, expected):
    write_samples({"set/cat/1.npy": 3, "set/dog/1.npy": 5})
    assert expected in score(text, status=1)


@pytest.mark.parametrize(
    "title", ["", "Photos of 1.2.2024\n\n", "Set v1.2, taken 01/02/2024\npath/name\n", "set\n"]
)
def test_list_with_a_title_and_separators_in_its_paths(title):
    write_samples({"set/a, 1.npy": 3, "set/b; 2.npy": 5, "set/c 3.npy": 1})
    Path("list.txt").write_text(f"{title}set/b; 2.npy\nset/a, 1.npy\nset/c 3.npy\n")
    assert list_classes("list.txt") == [5, 3, 1]


def test_list_whose_files_are_all_missing_names_the_first():
    write_samples({})
    Path("list.csv").write_text(TABLES["pandas"])
    said = refusal("quant-run", "model.onnx", "--input=list.csv")
    assert "list.csv:2: " in said
    assert "2.npy' does not exist" in said


@pytest.mark.parametrize(
    ("spoil", "is_guess"),
    [
        (lambda labels: np.random.default_rng(0).permutation(labels), True),
        (lambda labels: (labels + 5) % 10, True),
        (lambda labels: labels * 0 + 3, True),
        (lambda labels: np.where(np.arange(len(labels)) % 5 < 2, labels, 9 - labels), False),
    ],
)
def test_goal_needs_labels_that_the_float_model_knows(spoil, is_guess):
    np.save("samples.npy", np.load(EXAMPLE / "test.npz")["image"][:100])
    np.save("labels.npy", spoil(np.loadtxt(EXAMPLE / "test-labels.txt", int)[:100]))
    goal = "--quantize-pipeline=data=samples.npy goal.top1_drop=2 goal.labels=labels.npy"
    said = run("quant-opt", EXAMPLE / "model.onnx", goal, "-o", "q.onnx", status=is_guess).stderr
    assert ("which guessing would too" in said) == is_guess
    assert Path("q.onnx").exists() != is_guess
