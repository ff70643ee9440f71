"""Shortcuts are checked against FP32, are not used where they fail, and keep the vectors faithful where they pass."""

import json

import numpy as np
import pytest
import torch
from support import clip_vectors, film, shortened, succeeds

import ocr_rt
from ocr_rt import _kernels
from ocr_rt.control.environment import EVALUATION
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.errors import UsageError
from ocr_rt.export.onnx_export import to_onnx
from ocr_rt.observation import Frame
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan import check as checking
from ocr_rt.plan.archive import Plan, read_plan, write_archive
from ocr_rt.plan.clip import pack_clip, unpack_clip
from ocr_rt.plan.measures import confusion, fidelity, overlaps


@pytest.fixture(scope="module")
def brief(demo_plan):
    return shortened(read_plan(demo_plan), bursts=3, frames=2)


@pytest.mark.long
def test_on_a_new_episode_with_sensor_noise_the_vectors_stay_near_timms(demo_plan, world):
    pipeline, vectors, exact, visible, described = ocr_rt.load(demo_plan), [], [], [], 0
    for index, (frame, _) in enumerate(frames := film(world, EVALUATION, 2)):
        slots = pipeline.encode(frame.rgb, time=frame.time)
        described += pipeline.trace().images_described
        if index % 2:
            vectors.append([slots.scene, *slots.what])
            exact.append(clip_vectors(frame.rgb, slots.masks))
            visible.append(slots.visible)
    assert fidelity(np.array(vectors), np.array(exact), np.array(visible)) >= 0.8
    assert described < 3 * len(frames) or not pipeline.backend.shortcuts.reuse


def test_a_held_vector_comes_with_a_fresh_mask_and_never_outlasts_a_change_or_a_reset(demo_plan, world):
    pipeline, frames = ocr_rt.load(demo_plan), []
    for layout in 0, 0, 1:
        world.reset(EVALUATION, 0, layout)
        frames.append([world.camera.newest().rgb for _ in range(2)][len(frames) % 2])  # the second differs by noise

    def fresh(rgb):
        pipeline.reset()
        return pipeline.encode(rgb, time=0.0)

    first, second, other = map(fresh, frames)
    fresh(frames[0])
    held = pipeline.encode(frames[1], time=0.1)
    assert np.array_equal(held.scene, first.scene) and not np.array_equal(held.scene, second.scene)
    assert np.array_equal(held.labels, second.labels) and np.array_equal(held.centroids, second.centroids)
    assert np.array_equal(pipeline.encode(frames[1], time=0.5).scene, second.scene)
    moved = pipeline.encode(frames[2], time=0.6)
    assert np.array_equal(moved.scene, other.scene) and np.array_equal(moved.what, other.what)


@pytest.mark.skipif(not _kernels.INSTRUCTION_SETS, reason="this processor has no int16 network")
def test_the_int16_describer_is_timms_clip(demo_plan, world, monkeypatch):
    plan = read_plan(demo_plan)
    monkeypatch.setattr("ocr_rt.pipeline.checked", lambda *_: Shortcuts(precisions={"describer": "int16"}))
    world.reset(EVALUATION, 0, 1)
    slots = Pipeline(plan, "openvino").encode(rgb := world.camera.newest().rgb)
    expected = clip_vectors(rgb, slots.masks)
    assert np.linalg.norm([slots.scene, *slots.what] - expected) < 0.01 * np.linalg.norm(expected)


def test_a_network_or_a_reuse_that_fails_is_not_used(brief, monkeypatch, capfd):
    class Blind(torch.nn.Module):
        def forward(self, image):
            return image[0, :, ::2, ::2].square() * torch.tensor([1.0, 0, 0])[:, None, None]

    blind = to_onnx(Blind(), {"image": torch.randn(1, 3, 240, 320)}, ["scores"])
    monkeypatch.setattr(checking, "_THRESHOLDS", [1e6])  # holds whatever happens
    bursts = unpack_clip(brief.files)
    jumps = pack_clip([[Frame(burst[0].rgb, time=0.1 * index) for index, burst in enumerate(bursts)]])
    files = {name: data for name, data in brief.files.items() if not name.startswith("clip/")}
    plan = Plan(brief.manifest, {**files, **jumps, graph_file("student", "int8"): blind})
    shortcuts = checking.check(plan, open_backend("openvino"), "int8").shortcuts
    assert shortcuts.precision("student") != "int8" and shortcuts.reuse is None
    assert "the locator at int8: mask agreement 0.000, under 0.95: not used" in capfd.readouterr().err


def test_on_a_new_machine_the_check_runs_once_and_the_plan_is_not_written(brief, tmp_path, capfd):
    write_archive(path := tmp_path / "new.plan", brief)
    before = path.read_bytes()
    first, second = (ocr_rt.load(path).backend.shortcuts for _ in range(2))
    assert first == second and capfd.readouterr().err.count("Checking") == 1 and path.read_bytes() == before


def test_build_records_what_was_asked_for_and_info_shows_it(brief, tmp_path):
    write_archive(path := tmp_path / "copy.plan", brief)
    succeeds("build", "--engine", path, "--backend", "openvino", "--precision", "fp32", "--no-reuse")
    info = json.loads(succeeds("info", path, "--json").stdout)
    assert (info["kind"], info["perception"]["objects"]) == ("plan", ["rubbish", "bin"])
    assert [(engine["backend"], engine["shortcuts"]["precisions"]) for engine in info["engines"]] == [("openvino", {})]
    assert ocr_rt.load(path, "openvino").backend.shortcuts == Shortcuts()
    assert "all at fp32" in succeeds("info", path).stdout
    uncalibrated = Plan(brief.manifest, {name: brief.files[name] for name in brief.files if "int8" not in name})
    with pytest.raises(UsageError, match="calibrate int8"):
        checking.check(uncalibrated, open_backend("openvino"), "int8")


@pytest.mark.long
def test_int8_serves_the_student_and_not_the_describer_whose_vectors_it_ruins(brief, recording, tmp_path):
    write_archive(path := tmp_path / "copy.plan", brief)
    said = succeeds("calibrate", "int8", recording, "--engine", path, "--backend", "openvino", "--frames", 3).stderr
    plan = read_plan(path)
    assert "INT8 serves the student." in said and "the describer at int8: fidelity" in said
    assert [name for name in plan.files if name.startswith("int8/")] == ["int8/student.onnx"]
    assert ocr_rt.load(path, "openvino").backend.shortcuts.precision("student") == "int8"
    assert plan.manifest.can_act


def test_fidelity_is_one_less_the_error_over_the_variance_of_what_is_visible():
    exact = np.array([[[0.0], [1]], [[2], [99]], [[4], [3]]])  # the scene varies by 8, the slot by 2 while seen
    vectors = exact + np.array([[[1.0], [0]], [[0], [50]], [[0], [1]]])
    assert fidelity(vectors, exact, np.array([[True], [False], [True]])) == pytest.approx(1 - 2 / 10)


def test_overlaps_count_each_objects_pixels():
    shared, either = overlaps(confusion([(np.array([0, 1, 1, 2]), np.array([1, 1, 0, 2]))], 3))
    assert (shared.tolist(), either.tolist()) == ([[1, 1, 0]], [[3, 1, 0]])
