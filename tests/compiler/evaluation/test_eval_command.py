import base64
import io
import json
import shutil
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from palm_compiler.cli import main
from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.load import load_photos
from palm_compiler.evaluation.evaluate import evaluate
from palm_compiler.evaluation.gallery import LABEL, PREDICTION
from palm_compiler.evaluation.page import page as as_page
from palm_runtime import Problem
from palm_runtime.bundle.reader import BUILT_IN
from palm_runtime.images.reading import write_image

MARKUP = '<img src=x onerror=alert(1)> "$_$" & é'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def images(self, kind):
        sources = (attrs["src"].split(",") for tag, attrs in self.tags if tag == "img")
        return [base64.b64decode(data) for head, data in sources if kind in head]


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_drawn_set(folder, 10)
    return folder


@pytest.fixture
def copy(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "copy")


def evaluated(folder, *arguments):
    """The JSON and the page."""
    report, page = folder / "report.json", folder / "page.html"
    assert main(["eval", *map(str, arguments), "--json", str(report), "--html", str(page)]) == 0
    return json.loads(report.read_text()), Page(page)


def edit(folder, change):
    document = json.loads((folder / "annotations.json").read_text())
    change(document)
    (folder / "annotations.json").write_text(json.dumps(document))


def test_table_json_and_page_agree(drawn, tmp_path, capsys):
    report, page = evaluated(tmp_path, "--data", drawn)
    (bundle,) = report["bundles"]
    summary = bundle["summary"]
    errors = [view["error"] for view in bundle["views"] if view["located"]]
    assert (summary["hands"], summary["empty"], summary["masks"]) == (64, 16, 8)
    assert summary["located"] == len(errors) / 64 > 0.8
    assert summary["mean_error"] == pytest.approx(np.mean(errors))
    assert summary["mask_iou"] > 0.7
    for topic in "rotation", "side", "hand size":
        assert sum(group["hands"] for group in bundle["by"][topic].values()) == 64
    assert f"{summary['mean_error']:.4f}" in capsys.readouterr().out
    assert f"{summary['mean_error']:.4f}" in page.text
    pictures = [cv2.imdecode(np.frombuffer(data, np.uint8), 1) for data in page.images("jpeg")]
    # The largest error comes first. Last is a good mask, whose outline hides the label's.
    for index, colour in (0, LABEL), (0, PREDICTION), (-1, PREDICTION):
        assert (np.abs(pictures[index] - np.array(colour)).max(axis=2) < 80).sum() > 30


@pytest.mark.filterwarnings("error:constrained_layout")
def test_two_bundles_and_names_stay_text(copy, tmp_path, capsys):
    other = shutil.copy(BUILT_IN, tmp_path / f"{MARKUP}.palm")
    edit(copy, lambda document: document["images"][0].update(source=MARKUP))
    report, page = evaluated(tmp_path, "default", other, "--data", copy, "--views", 2)
    comparison = report["comparison"]
    assert comparison["both"] > 0
    assert comparison["only_first"] == comparison["only_second"] == comparison["error_change"] == 0
    assert "no clear difference" in capsys.readouterr().out
    assert MARKUP in report["bundles"][1]["by"]["source"]
    assert f"Worst cases of {other}" in page.text
    for tag, attrs in page.tags:
        assert tag not in ("script", "link", "a")
        assert attrs.get("src", "data:").startswith("data:")
    assert "$_$" in "".join(ElementTree.fromstring(page.images("svg")[0]).itertext())


def test_a_name_that_the_terminal_cannot_show_is_spelt_out(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "cp1252"))
    bundle = shutil.copy(BUILT_IN, tmp_path / "手.palm")
    assert main(["eval", str(bundle), "--data", str(drawn), "--views", "1"]) == 0
    assert rb"\u624b.palm" in shown.getvalue()


def test_four_valleys_are_enough(copy, tmp_path):
    def strip(document):
        del document["categories"][0]["keypoints"][4:]
        for entry in document["annotations"]:
            del entry["keypoints"][12:], entry["segmentation"], entry["attributes"]

    full = evaluated(tmp_path, "--data", copy, "--views", 2)[0]["bundles"][0]
    edit(copy, strip)
    bare = evaluated(tmp_path, "--data", copy, "--views", 2)[0]["bundles"][0]
    assert bare["summary"]["mean_error"] == full["summary"]["mean_error"]
    assert bare["summary"]["mask_iou"] is None
    assert bare["by"]["side"].keys() == full["by"]["side"].keys()


def test_an_unlabelled_hand_is_a_false_hand(copy, tmp_path):
    def unlabel(document):
        document["annotations"].clear()
        for image in document["images"]:
            del image["scene"]

    edit(copy, unlabel)
    report, page = evaluated(tmp_path, "--data", copy, "--views", 1)
    summary = report["bundles"][0]["summary"]
    assert summary["located"] is None
    assert len(page.images("jpeg")) == round(10 * summary["false_hands"]) > 5


def test_bad_input_gets_a_message_and_no_report(copy, tmp_path, capsys):
    assert main(["eval"]) == 2
    assert "--data" in capsys.readouterr().err
    broken = load_photos([copy])[0].path
    broken.write_bytes(broken.read_bytes()[:300])
    assert main(["eval", "--data", str(copy), "--json", str(tmp_path / "report.json")]) == 1
    assert broken.name in capsys.readouterr().err
    assert not (tmp_path / "report.json").exists()


@pytest.mark.parametrize(
    ("data", "option", "victim"),
    [
        ("", "--json", "annotations.json"),
        ("annotations.json", "--html", "images/drawn-0-0000.jpg"),
        ("", "--html", "mine.palm"),
    ],
)
def test_a_report_never_replaces_an_input(copy, capsys, data, option, victim):
    bundle = shutil.copy(BUILT_IN, copy / "mine.palm")
    before = (copy / victim).read_bytes()
    assert main(["eval", str(bundle), "--data", str(copy / data), option, str(copy / victim)]) == 2
    assert "input" in capsys.readouterr().err
    assert (copy / victim).read_bytes() == before


def test_captions_name_the_folder(drawn, tmp_path):
    page = evaluated(tmp_path, "--data", drawn, "--views", 1)[1]
    assert "images/drawn-0-0000.jpg, view 0" in page.text
    assert str(drawn) not in page.text


@pytest.mark.parametrize("size", [(640, 480), (2000, 1500)])
def test_uncorrected_drafts_get_a_warning(tmp_path, capsys, size):
    folder = tmp_path / "own"
    for seed in range(2):
        write_image(folder / f"{seed}.jpg", draw_hand(seed, size, background=(90, 70, 50))[0])
    assert main(["label", str(folder)]) == 0
    document = json.loads((folder / "0.json").read_text())
    document["shapes"][-1]["points"][0][0] += size[0] / 200
    (folder / "0.json").write_text(json.dumps(document))
    report, page = evaluated(tmp_path, "--data", folder, "--views", 1)
    assert report["bundles"][0]["own_drafts"] == 1
    assert "Warning: 1 of 2 hands" in capsys.readouterr().out
    assert "uncorrected drafts" in page.text


def test_any_object_with_find_and_gives_masks_is_scored(drawn, finder):
    class Refuser:
        gives_masks = False

        def find(self, image, mask=False):
            assert not mask
            return replace(finder.find(image), problems=(Problem.TOO_DARK,))

    evaluation = evaluate({"refuser": Refuser()}, load_photos([drawn]), 1)
    assert evaluation.summaries()["refuser"].refusals == {"too_dark": 1}
    assert evaluation.warnings() == []
    assert "Refused hands" in as_page(evaluation)


def test_an_exported_model_is_scored_like_its_bundle(drawn, tmp_path):
    assert main(["export", "-o", str(tmp_path / "palm.onnx")]) == 0
    report = evaluated(tmp_path, "default", tmp_path / "palm.onnx", "--data", drawn, "--views", 1)
    comparison = report[0]["comparison"]
    assert comparison["both"] >= 7
    assert abs(comparison["error_change"]) < 0.005
