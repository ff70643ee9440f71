"""The plan file: what is stored comes back, and what is wrong is named."""

import json
import zipfile

import pytest

from ocr_rt.errors import PlanError, UsageError
from ocr_rt.manifest import Manifest, PerceptionSpec
from ocr_rt.perception.image import IMAGENET
from ocr_rt.plan import Plan, editing, read_plan

PERCEPTION = PerceptionSpec(
    id="a",
    objects=("tasse à café",),
    locator="distilled",
    what="liv",
    what_normalisation=IMAGENET,
    cameras=("c",),
    width=8,
    height=6,
)


def store(path, content):
    with editing(path) as (_, save):
        save(Plan(Manifest(perception=PERCEPTION), {"graphs/student.onnx": content}))
    return path


def content_of(path):
    return read_plan(path).files["graphs/student.onnx"]


def zip_of(path, name, content):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, content)


@pytest.fixture
def path(tmp_path):
    return store(tmp_path / "task.plan", b"first" * 100)


def test_a_plan_comes_back_as_it_was_written(path):
    plan = read_plan(path)
    assert (plan.manifest.perception, plan.graphs, content_of(path)) == (
        PERCEPTION,
        ["student"],
        b"first" * 100,
    )


def test_a_writer_keeps_the_previous_plan_and_a_reader_keeps_its_own(path):
    opened = read_plan(path)
    store(path, b"second")
    assert content_of(path) == b"second"
    assert content_of(path.with_name("task.plan.previous")) == opened.files["graphs/student.onnx"] == b"first" * 100


def test_a_write_that_is_interrupted_leaves_the_old_plan_and_no_litter(path):
    class Interrupted(dict):
        def __getitem__(self, name):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), editing(path) as (old, save):
        save(Plan(old.manifest, Interrupted(graph=b"")))
    assert content_of(path) == b"first" * 100 and list(path.parent.iterdir()) == [path]


def test_a_second_writer_is_refused(path):
    with editing(path), pytest.raises(UsageError, match="Another command is writing"):
        store(path, b"second")


@pytest.mark.parametrize("name", ["new.plan", "new.plan.previous"])
def test_a_file_that_is_not_a_plan_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("a thesis")
    with pytest.raises(PlanError, match="will not be replaced"):
        store(tmp_path / "new.plan", b"")
    assert (tmp_path / name).read_text() == "a thesis"


def test_a_destination_is_checked_before_the_work(tmp_path):
    with (
        pytest.raises(PlanError, match="not a folder that can be written"),
        editing(tmp_path / "typo" / "new.plan"),
    ):
        pytest.fail("the work began")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "is truncated"),
        (lambda path: path.write_bytes(b""), "not an ocr-rt plan"),
        (lambda path: zip_of(path, "model/data.pkl", b""), "not an ocr-rt plan"),
        (lambda path: zip_of(path, "manifest.json", "[1]"), "not an ocr-rt plan"),
        (lambda path: zip_of(path, "manifest.json", json.dumps({"format": 2})), "format 2.*Upgrade"),
        (
            lambda path: zip_of(path, "manifest.json", json.dumps({"format": 1})),
            "damaged manifest .perception",
        ),
        (lambda path: path.write_bytes(b"ftrt" + bytes(99)), "bare TensorRT engine"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b"first", b"worst", 1)),
            "fails its checksum",
        ),
    ],
)
def test_a_bad_plan_is_named_for_what_it_is(path, damage, message):
    damage(path)
    with pytest.raises(PlanError, match=message):
        content_of(path)
