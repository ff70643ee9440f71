"""`teach` and its three locators, scored against the simulator's masks."""

import json
import selectors
import shutil
import socket
import subprocess
import time
from pathlib import Path

import cv2
import huggingface_hub.constants
import numpy as np
import pytest
import torch
from support import command, film, greys, iou, make_video, succeeds, teach, true_labels

import ocr_rt
from ocr_rt.control.environment import DEMONSTRATION, EVALUATION
from ocr_rt.errors import PlanError, SourceError, UsageError, WeightsError
from ocr_rt.export.models.weights import from_hub
from ocr_rt.export.teaching.distil import segmentation_loss
from ocr_rt.export.teaching.prompts import parse_prompts
from ocr_rt.export.teaching.schedule import schedule
from ocr_rt.perception.binding import bind
from ocr_rt.perception.gallery import Gallery
from ocr_rt.perception.references import References
from ocr_rt.plan.archive import read_plan
from ocr_rt.storage.cache import cache_folder


def worst_iou(slots, truth):
    return min(iou(mask, truth == index) for index, mask in enumerate(slots.masks, 1))


def test_detect_finds_the_objects_in_a_new_layout_and_reports_an_absent_one(detect_plan, world):
    pipeline = ocr_rt.load(detect_plan)
    world.reset(EVALUATION, 0, 0)
    assert worst_iou(pipeline.encode(world.camera.newest().rgb), true_labels(world)) > 0.85
    world.data.joint("rubbish").qpos[1] = 1.5
    world.sleep_until(0.1)
    slots = pipeline.encode(world.camera.newest().rgb)
    assert slots.visible.tolist() == [False, True] and not slots.masks[0].any()


def test_detect_finds_objects_that_the_background_mask_takes_in(detect_plan, world, monkeypatch):
    monkeypatch.setattr(References, "foreground", lambda _, keys: np.zeros(keys.shape[:2], bool))
    world.reset(EVALUATION, 0, 1)
    assert worst_iou(ocr_rt.load(detect_plan).encode(world.camera.newest().rgb), true_labels(world)) > 0.85


@pytest.mark.long
def test_a_detect_plan_runs_through_the_loop(detect_plan, world, tmp_path):
    clip = make_video(tmp_path / "clip.mp4", [world.camera.newest().rgb] * 3).path
    succeeds("--engine", detect_plan, "--camera", clip, "--report", tmp_path / "r.json", module="ocr_rt.run")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["locator"], report["clock"]) == ("detect", "wall") and report["frames"] >= 1
    assert not any(name.startswith(("sam2", "graphs/student")) for name in read_plan(detect_plan).files)


@pytest.mark.long
def test_track_follows_the_objects_in_bounded_memory(recording, objects, world, tmp_path):
    teach([recording], tmp_path / "track.plan", objects, locator="track", what="clip-rn50")
    pipeline, frames = ocr_rt.load(tmp_path / "track.plan"), film(world, EVALUATION, 0)
    assert min(worst_iou(pipeline.encode(frame.rgb), truth) for frame, truth in frames[:12:2]) > 0.8
    session = pipeline._program.views["front"]._locator._tracker._session
    assert not session.processed_frames
    assert [sum(map(len, kept.values())) for kept in session.output_dict_per_obj.values()] == [3, 3]
    assert "2 frames" in succeeds("run", "--engine", tmp_path / "track.plan", "--rate", 0.1).stderr


@pytest.mark.parametrize("program", ["small_models", pytest.param("ocr_rt", marks=pytest.mark.long)])
def test_a_killed_teach_leaves_the_old_plan_and_the_next_reuses_its_labels(
    program, light_plan, recording, objects, world, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    plan = Path(shutil.copy(light_plan, tmp_path / "task.plan"))
    options = "--what", "clip-rn50", "--labels", 8, "--steps", 80, *(f"--object={text}" for text in objects)
    earlier = set(cache_folder("labels").glob("*/*.png"))

    def new_labels():
        return len(set(cache_folder("labels").glob("*/*.png")) - earlier)

    with subprocess.Popen(command("teach", recording, "-o", plan, *options, module=program)) as process:
        while new_labels() < 3 and process.poll() is None:
            time.sleep(0.1)
        process.kill()
    assert plan.read_bytes() == light_plan.read_bytes()

    labelled = new_labels()
    said = succeeds("teach", recording, "-o", plan, *options, module=program).stderr
    assert f"{labelled} of 8 labels were reused" in said and "Agreement with SAM on 2 frames" in said
    assert cv2.imread(f"{plan}.review.jpg").shape == (360, 1920, 3)
    frame, truth = film(world, DEMONSTRATION, 0)[3]
    assert worst_iou(ocr_rt.load(plan).encode(frame.rgb), truth) > 0.7
    assert sorted(read_plan(plan).graphs) == ["describer", "policy", "student"]
    with pytest.raises(PlanError, match=r"taught again.*ocr-rt train"):
        read_plan(plan).manifest.require_policy()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"objects": ["cup=640,10"]}, UsageError, "outside the image: x runs from 0 to 639"),
        ({"objects": ["cup=5,5,20,-1"]}, UsageError, "outside the image"),
        ({"objects": ["cup=5,5,5,20"]}, UsageError, "no area"),
        ({"objects": ["cup=1,1", "Cup=9,9"]}, UsageError, "Two objects are named 'cup'"),
        ({"objects": ["cup=nan,1"]}, UsageError, "NAME=X,Y"),
        ({"objects": ["1,1"]}, UsageError, "NAME=X,Y"),
        ({"objects": [f"o{n}=1,1" for n in range(33)]}, UsageError, "from 1 to 32"),
        ({"fixes": ["cup=1,1"]}, UsageError, "NAME=X,Y@FRAME"),
        ({"fixes": ["mug=1,1@0"]}, UsageError, "names no --object. Choose one of: cup"),
        ({"fixes": ["cup=1,1@2:0"]}, UsageError, "no episode that can be read, from 0 to 1"),
        ({"fixes": ["cup=1,1@1:999"]}, UsageError, "whose frames run from 0"),
        ({"fixes": ["cup=1,480@0"]}, UsageError, "--fix 'cup=1,480' lies outside"),
        ({"objects": ["cup=1,1@wrist"]}, UsageError, "the camera 'wrist' is not known"),
        ({"frame": 999}, UsageError, "--frame 999"),
        ({"locator": "yolo"}, UsageError, "distilled, detect, track"),
        ({"what": "resnet"}, WeightsError, "liv, clip-rn50, vip or the path"),
        ({"sam": "missing.pth"}, WeightsError, "Meta's checkpoints"),
        ({"paths": [Path("missing.mp4")]}, SourceError, "does not exist"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(recording, tmp_path, change, error, message):
    arguments = {
        "paths": [recording],
        "output": tmp_path / "new.plan",
        "objects": ["cup=1,1"],
        "what": "clip-rn50",
    }
    with pytest.raises(error, match=message):
        teach(**arguments | change)
    assert not list(tmp_path.iterdir())


def test_without_livs_weights_the_error_names_the_alternative(recording, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(WeightsError, match=r"jasonyma/LIV.*--what clip-rn50"):
        teach([recording], tmp_path / "new.plan", ["cup=1,1"])


def test_a_timeout_of_years_does_not_stop_a_download(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)

    def load(local_files_only=False):
        if local_files_only:
            raise FileNotFoundError
        ready, other_end = socket.socketpair()
        with selectors.DefaultSelector() as selector, ready, other_end:
            selector.register(ready, selectors.EVENT_WRITE)
            return len(selector.select(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT))  # as its client waits

    assert from_hub(load, "some/model") == 1


def test_prompts_are_read_as_people_type_them():
    point, box = parse_prompts([" red pen = 3, 4.5", "a=b=30,40,10,20"], 64, 48)
    assert (point.name, point.pixels, box.name, box.pixels) == ("red pen", (3, 4.5), "a=b", (10, 20, 30, 40))


def test_labels_are_spread_over_episodes_and_gather_where_things_move(tmp_path):
    video = make_video(tmp_path / "clip.mp4", greys(1) * 60 + greys(30)[::3] * 2 + greys(1) * 20)
    (only,) = schedule([video], 0, frames=12)
    assert only.frames[0] == 0 and sum(60 <= frame <= 80 for frame in only.frames) >= 8
    later, earlier, *others = schedule([video] * 50, 70, frames=200)
    assert later.frames[0] == earlier.frames[0] == 70 and len(others) == 19
    assert list(earlier.frames) == sorted(earlier.frames, reverse=True)


def test_binding_is_the_best_overall_and_leaves_a_stranger_unbound():
    assert bind(np.array([[0.1, 0.2, 1.2], [0.15, 0.7, 1.2], [1.1, 1.0, 0.9]])).tolist() == [1, 0, -1]
    assert bind(np.zeros((2, 0))).tolist() == [-1, -1]


def test_a_mask_that_spreads_to_the_arm_or_another_object_is_noticed_but_a_new_face_is_not():
    can, basket, arm, unseen = np.eye(4)
    gallery, first = Gallery(2), np.array([[can, basket, arm]])
    gallery.add_object(0, first, np.array([[1.0, 0, 0]]))
    gallery.add_object(1, first, np.array([[0, 1.0, 0]]))
    gallery.add_surroundings(first, np.array([[1.0, 1, 0]]))
    doubt = gallery.doubt(0, np.array([[can, unseen, arm, basket, arm]]), np.array([[1.0, 1, 1, 1, 0]]))
    assert doubt.tolist() == [[0, 0, 1, 1, 0]]


def test_finding_an_object_where_it_has_no_label_costs_little_but_more_than_leaving_it_out():
    def loss(logit, unknown):
        logits, background = torch.tensor([0.0, logit])[None, :, None, None], torch.zeros(1, 4, 4, dtype=torch.uint8)
        return segmentation_loss(logits, background, torch.tensor([[unknown]]))

    assert loss(-20, unknown=True) < 1e-4
    assert 0.1 < loss(20, unknown=True) < 1
    assert loss(20, unknown=False) > 10
