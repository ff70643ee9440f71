"""The plan file: what is stored comes back, and what is wrong is named."""

import json
import zipfile

import pytest

from ocr_rt.errors import PlanError, StorageError, UsageError
from ocr_rt.perception.image import IMAGENET
from ocr_rt.perception.spec import PerceptionSpec
from ocr_rt.plan.archive import Plan, editing, read_plan
from ocr_rt.plan.manifest import Manifest
from ocr_rt.policy.spec import ActionSpaceSpec, PolicySpec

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
        (lambda path: zip_of(path, "manifest.json", json.dumps({"format": 3})), "format 3.*Upgrade"),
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


def trained(perception_id, policy_for, **files):
    policy = PolicySpec(
        kind="mlp",
        perception_id=policy_for,
        actions="steps",
        action_space=ActionSpaceSpec(kind="native", names=None),
        rate_hz=10,
        episodes=1,
        held_back_error=None,
    )
    return Plan(Manifest(perception=PERCEPTION.model_copy(update={"id": perception_id}), policy=policy), files)


def save_each(path, *plans):
    for plan in plans:
        with editing(path) as (_, save):
            save(plan)
    return read_plan(path.with_name(f"{path.name}.previous")).files["policy"]


def test_building_does_not_push_out_the_policy_that_training_replaced(path):
    first, second = trained("a", "a", policy=b"1"), trained("a", "a", policy=b"2")
    assert save_each(path, first, second, Plan(second.manifest, {**second.files, "engines/gpu/policy": b""})) == b"1"


def test_teaching_and_then_training_keeps_the_last_plan_that_worked(path):
    worked, taught = trained("a", "a", policy=b"1", student=b"a"), trained("b", "a", policy=b"1", student=b"b")
    save_each(path, worked, taught, trained("b", "b", policy=b"2", student=b"b"))
    assert read_plan(path.with_name("task.plan.previous")).files["student"] == b"a"


@pytest.mark.parametrize("name", ["task.plan", "task.plan.previous"])
def test_a_write_protected_plan_is_refused_before_the_work(path, name):
    store(path, b"second")
    path.with_name(name).chmod(0o444)
    with pytest.raises(StorageError, match=f"{name} is write-protected"), editing(path):
        pytest.fail("the work began")


def test_a_private_plan_stays_private(path):
    path.chmod(0o600)
    store(path, b"second")
    assert {each.stat().st_mode & 0o777 for each in path.parent.iterdir()} == {0o600}
