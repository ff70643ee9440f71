"""What `teach` says of its student, and the corrections that answer it."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from support import greys, iou, make_video, teach, true_labels

from ocr_rt.control.environment import EVALUATION
from ocr_rt.episodes.video import Video
from ocr_rt.export.models.sam import find_sam
from ocr_rt.export.teaching import teach as teaching
from ocr_rt.export.teaching.fixes import merge_fixes, place_fixes
from ocr_rt.export.teaching.labelling import Example
from ocr_rt.export.teaching.prompts import Prompt, parse_prompts
from ocr_rt.export.teaching.review import Review, hold_back
from ocr_rt.export.teaching.schedule import bursts, schedule
from ocr_rt.export.teaching.teacher import Teacher
from ocr_rt.plan.archive import read_plan
from ocr_rt.sim.expert import point_at_objects


def test_the_review_names_an_object_that_the_student_gets_wrong(light_plan, world):
    examples = []
    for layout in range(3):
        world.reset(EVALUATION, 0, layout)
        truth = true_labels(world)
        elsewhere = np.where(truth == 2, 2, np.roll(truth == 1, 60, axis=1)).astype(np.uint8)
        examples.append(Example(None, layout, world.camera.newest().rgb, elsewhere, fixed=(0,)))
    _, rubbish, bin_, fix = (
        Review(read_plan(light_plan).files, ["rubbish", "bin"], examples[:2], examples[2:])
        .verdict({"4": None})
        .splitlines()
    )
    assert "wrong in 2 of 2. It is LEARNED BADLY" in rubbish and bin_.endswith("wrong in 0 of 2.")
    assert "The fix of rubbish @4:2 is NOT LEARNED" in fix


def test_a_tenth_is_held_back_but_never_a_fix_or_an_objects_first_frame():
    examples = [Example(None, n, None, np.uint8([0, 1, 2 * (n >= 25)]), (0,) * (n == 6)) for n in range(60)]
    taught, held = hold_back(examples)
    assert [each.frame for each in held] == [5, 26, 45, 46] and len(taught) == 56


@pytest.mark.long
def test_a_fix_gives_a_label_that_was_missed_and_the_tracker_carries_it_on(world, tmp_path):
    """The rubbish turns purple, which no check would pass. Nothing else changes."""
    world.reset(EVALUATION, 0, 1)
    prompts, frames = parse_prompts(point_at_objects(world)[:1], 640, 480), [world.camera.newest().rgb]
    paper = world.model.geom(world.model.body("rubbish").geomadr[0])
    paper.rgba = 0.3, 0, 0.4, 1
    for _ in range(3):
        world.data.joint("rubbish").qpos[1] += 0.015
        world.sleep_until(world.now() + 0.01)
        frames.append(world.camera.newest().rgb)
        if len(frames) == 3:
            fix = parse_prompts(point_at_objects(world)[:1], 640, 480)
    video = make_video(tmp_path / "clip.mp4", frames)
    examples = Teacher([video], prompts, {(video, 2): fix}, find_sam("vit-b")).label(4)
    assert [each.fixed for each in examples] == [(), (), (0,), ()]
    assert iou(examples[3].labels == 1, true_labels(world) == 1) > 0.8


def test_a_fix_lasts_in_the_plan_until_it_is_forgotten(detect_plan, recording, objects, tmp_path, monkeypatch):
    plan, given, old = shutil.copy(detect_plan, tmp_path / "task.plan"), [], read_plan(detect_plan).files

    def teacher(videos, prompts, fixed, sam, found):
        given.append({number: prompts for (_, number), prompts in fixed.items()})
        return SimpleNamespace(files=lambda locator: {"references/features.npy": old["references/features.npy"]})

    monkeypatch.setattr(teaching, "Teacher", teacher)
    monkeypatch.setattr(teaching, "built", lambda plan, backend, only_loop: plan)
    for options in {"fixes": ["Bin=3,4@1:7"]}, {"fixes": ["rubbish=5,6@9"]}, {}, {"forget_fixes": True}:
        teach([recording], plan, objects, locator="detect", what="clip-rn50", **options)
    first, both = {7: [Prompt("bin", (3, 4))]}, {7: [Prompt("bin", (3, 4))], 9: [Prompt("rubbish", (5, 6))]}
    assert given == [first, both, both, {}]


def test_a_fix_follows_its_video_and_its_frame_is_labelled(tmp_path, capfd):
    videos = [make_video(tmp_path / f"{index}.mp4", greys(20 + index)) for index in range(3)]
    fixes = merge_fixes(
        [],
        ["cup=1,1@1:13", " cup = 2, 3 @ 1 : 13"],
        ["cup"],
        {str(number): video for number, video in enumerate(videos)},
    )
    moved = Video.open(shutil.copy(videos[1].path, tmp_path / "renamed.mp4"))
    placed = place_fixes(fixes, ["cup"], [videos[0], moved, videos[2]])
    assert placed == {(moved, 13): [Prompt("cup", (2, 3))]}
    assert 13 in {run.video: run.frames for run in schedule([videos[0], moved, videos[2]], 0, 4, placed)}[moved]
    assert not place_fixes(fixes, ["cup"], videos[:1]) and "not among the sources" in capfd.readouterr().err


@pytest.mark.parametrize("length", [1, 2, 9, 30])
def test_the_clip_for_checks_has_each_frame_once_however_short_the_video(tmp_path, length):
    numbers = [number for burst in bursts(make_video(tmp_path / "clip.mp4", greys(length))) for number in burst]
    assert numbers and numbers == sorted(set(numbers)) and numbers[-1] < length
