"""The report's page names its model, plots the plans, and hands out their configurations."""

import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

from browser import Browser
from harness import EXAMPLE, opt

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

NAME = "<img src=x onerror=alert(1)>&amp;.onnx"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Browser(tmp_path_factory.mktemp("profile"))
    opened.call("Browser.grantPermissions", permissions=["clipboardReadWrite"])
    yield opened
    opened.close()


def write_report(options="", model=EXAMPLE / "model.onnx"):
    keys = f"data={EXAMPLE / 'calibration.npz'} report=r.html {options}"
    opt(model, f"--quantize-pipeline={keys}", "-o", "q.onnx")
    return json.loads(Path("r.json").read_text())


def write_curve():
    """At 4 bits the model is only fair, so a goal makes the planner try several plans."""
    plans = write_report("weight_bits=4 goal.sqnr=30")["plans"]
    assert len(plans) > 1
    return plans


def replace_plans(*changes):
    """Each change makes a plan from ours, for cases that no small model is sure to give."""
    report = write_report()
    (ours,) = (plan for plan in report["plans"] if plan["is_ours"])
    report["plans"] = [
        ours | {"is_ours": index == 0, "config": {"plan": index}} | change
        for index, change in enumerate(changes)
    ]
    head, tail = re.split(r'(?<=id="report">).*?(?=</script>)', Path("r.html").read_text())
    Path("r.html").write_text(head + json.dumps(report) + tail)


def get_point(plot, index):
    return f"#{plot} .point[value='{index}']"


def read_choice(browser):
    """Returns the index of the chosen plan, on which all plots must agree."""
    chosen = browser.read(".point:checked", "value")
    assert chosen == chosen[:1] * len(browser.read(".plot"))
    return int(chosen[0])


def read_config(browser):
    return json.loads(*browser.read("#plan-config pre"))


def test_page_names_the_model_as_text_and_loads_nothing_else(browser):
    write_report(model=shutil.copy(EXAMPLE / "model.onnx", NAME))
    browser.open("r.html")
    assert browser.read("head title, h1") == [f"Quantization report for {NAME}"] * 2
    assert not browser.read("img")
    requests = browser.list_events("Network.requestWillBeSent")
    assert [each["request"]["url"] for each in requests] == [Path("r.html").resolve().as_uri()]


@pytest.mark.parametrize(("plot", "field"), [("speed", "speed"), ("size", "bytes")])
def test_points_stand_where_their_figures_say(browser, plot, field):
    plans = write_curve()
    browser.open("r.html")
    assert len(browser.read(f"#{plot} .point")) == len(plans)
    (ours,) = browser.read(f"#{plot} .ours", "value")
    assert plans[int(ours)]["is_ours"]
    assert read_choice(browser) == int(ours)

    marks = [(p[field], browser.locate(get_point(plot, i))) for i, p in enumerate(plans)]
    for plan, (_, point) in zip(plans, marks, strict=True):
        band = browser.locate(f"#{plot} .band.{plan['grade']}")
        assert band["top"] - 0.5 <= point["y"] <= band["bottom"] + 0.5
    of_float = 1 if plot == "speed" else json.loads(Path("r.json").read_text())["bytes_before"]
    marks.append((of_float, browser.locate(f"#{plot} .float")))
    for (figure, mark), (other_figure, other) in itertools.permutations(marks, 2):
        assert figure <= 1.05 * other_figure or mark["x"] > other["x"]


def test_keyboard_reaches_every_plan(browser):
    plans, seen = write_curve(), set()
    browser.open("r.html")
    browser.press("Tab")
    for _ in plans:
        browser.press("ArrowRight")
        seen.add(index := read_choice(browser))
        assert read_config(browser) == plans[index]["config"]
        (text,) = browser.read("#plan")
        assert f"plan is {plans[index]['grade']}" in text
        speed = float(re.findall(r"([\d.]+) times the speed", text)[0])
        assert speed == pytest.approx(plans[index]["speed"], abs=0.006)
    assert len(seen) == len(plans)


def test_copied_configuration_gives_the_plan(browser):
    plans = write_curve()
    browser.open("r.html")
    browser.press("Tab")
    browser.press("ArrowRight")
    plan = plans[read_choice(browser)]
    assert not plan["is_ours"]
    browser.click("#plan-config button")
    Path("copied.json").write_text(browser.evaluate("navigator.clipboard.readText()"))
    replayed = write_report("weight_bits=4 config=copied.json")
    (ours,) = (each for each in replayed["plans"] if each["is_ours"])
    for field in "bytes", "integer_share":
        assert ours[field] == pytest.approx(plan[field])
    assert ours["sqnr"] == pytest.approx(plan["sqnr"], abs=1)


def test_copy_works_without_the_clipboard_interface(browser):
    replace_plans({"config": {"empty": {}, "list": [NAME], "none": None}})
    browser.open("r.html")
    browser.evaluate("void (navigator.clipboard.writeText = undefined)")
    browser.click("#plan-config button")
    copied = json.loads(browser.evaluate("navigator.clipboard.readText()"))
    assert copied == {"empty": {}, "list": [NAME], "none": None}


def test_mouse_reaches_plans_that_coincide(browser):
    replace_plans({}, {}, {"bytes": 1000}, {})
    browser.open("r.html")
    chosen = []
    for index in 2, 0, 0, 0, 0:
        browser.click(get_point("size", index))
        chosen.append(read_choice(browser))
        assert read_config(browser) == {"plan": chosen[-1]}
    assert chosen == [2, 0, 1, 3, 0]


def test_target_without_costs_gets_only_the_plot_of_size(browser):
    write_report("target=tosa")
    browser.open("r.html")
    assert browser.read("figure", "id") == ["size"]
    assert "speed" not in browser.read("#plan")[0]


@pytest.mark.parametrize(("width", "scheme"), [(320, "dark"), (1160, "light")])
def test_extreme_plans_stay_in_view(browser, width, scheme):
    replace_plans(
        {"score": None, "sqnr": None, "grade": "good"},
        {"score": None, "sqnr": None, "grade": "poor", "bytes": 0},
        {"score": -300, "grade": "poor", "speed": 30},
        {"score": 300, "grade": "good", "speed": 0, "bytes": 10**9},
    )
    browser.open("r.html", width, scheme=scheme)
    assert browser.read("html", "scrollWidth")[0] <= width
    assert "no error" in browser.read("#plan")[0]
    grades = enumerate(["good", "poor", "poor", "good"])
    for plot, (index, grade) in itertools.product(["speed", "size"], grades):
        point, band = map(browser.locate, (get_point(plot, index), f"#{plot} .band.{grade}"))
        assert band["left"] < point["x"] < band["right"]
        assert band["top"] < point["y"] < band["bottom"]
