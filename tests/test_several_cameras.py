"""Cameras of different sizes, of which one may not show every object at first."""

import json
from contextlib import closing

import cv2
import numpy as np
import pytest
from support import greys, iou, make_video, succeeds, teach, true_labels

import ocr_rt
from ocr_rt.commands.encode import encode
from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.export.picker.rounds import Round
from ocr_rt.export.teaching.prompts import prompts_by_camera
from ocr_rt.plan.archive import Plan, read_plan, write_archive
from ocr_rt.sim.world import World


def test_an_object_is_pointed_at_in_a_frame_of_its_own(tmp_path):
    views = {"top": make_video(tmp_path / "a.mp4", greys(9)), "cam:2": make_video(tmp_path / "b.mp4", greys(6, 90, 20))}
    given = ["cup=60,4", "pot=1,2", "Pot=3,80@cam:2", "cup=5,6 @ cam:2 : 5"]
    found = prompts_by_camera(given, views, frame=1)
    assert [(each.name, each.pixels, each.frame) for each in found["cam:2"]] == [
        ("cup", (5, 6), 5),
        ("pot", (3, 80), 1),
    ]
    for last, words in ("cup=5,6@cam:2:6", "from 0 to 5"), ("cup=60,4@cam:2", "outside"), ("jug=1,1", "@cam:2:FRAME"):
        with pytest.raises(UsageError, match=words):
            prompts_by_camera([*given[:3], last], views)


def test_the_picker_asks_each_further_camera_for_what_it_still_lacks():
    second = Round(("top", "wrist", "side")).after(["cup", "pot"])
    assert (second.cameras[0], second.wanted) == ("wrist", ("cup", "pot"))
    with pytest.raises(UsageError, match="one of: cup, pot"):
        second.after(["mug"])
    third = second.after(["POT"])
    assert (third.cameras[0], third.wanted) == ("wrist", ("cup",))
    last = third.after(["cup"])
    assert (last.cameras[0], last.wanted, last.number) == ("side", ("cup", "pot"), 3)
    assert last.after(["pot", "cup"]) is None


def test_each_camera_keeps_its_own_proportions(light_plan, picture, tmp_path):
    plan = read_plan(light_plan)
    perception = plan.manifest.perception.model_copy(
        update={"cameras": ("front", "wrist"), "other_sizes": {"wrist": (320, 320)}}
    )
    manifest = plan.manifest.model_copy(update={"perception": perception, "policy": None, "rig": None})
    write_archive(path := tmp_path / "two.plan", Plan(manifest, plan.files))
    pipeline, square = ocr_rt.load(path), cv2.resize(picture, (320, 320))
    expected = cv2.resize(pipeline.locate(picture), (320, 320), interpolation=cv2.INTER_NEAREST_EXACT)
    assert min(iou(pipeline.locate(square, "wrist") == slot, expected == slot) for slot in (1, 2)) > 0.8
    with pytest.raises(SourceError, match="camera 'wrist' was taught on 320x320"):
        pipeline.locate(picture, "wrist")

    (episode := tmp_path / "set/episode_0").mkdir(parents=True)
    make_video(episode / "front.mp4", [picture]), make_video(episode / "wrist.mp4", [square])
    encode(episode.parent, path, tmp_path / "slots")
    assert json.loads((tmp_path / "slots/wrist/report.json").read_text())["visible_frames"] == {"rubbish": 1, "bin": 1}


@pytest.mark.long
def test_a_camera_that_pans_from_one_object_to_the_other_is_taught_and_reports_neither_while_it_is_away(tmp_path):
    with closing(World("rubbish-in-bin")) as world:
        world.reset(DEMONSTRATION, 0, 0)
        rgb, truth = world.camera.newest().rgb, true_labels(world)
    middles = [np.argwhere(truth == slot).mean(axis=0) for slot in (1, 2)]
    corners = np.clip(np.linspace(*middles, 12) - 80, 0, [320, 480]).astype(int)
    windows = [np.s_[top : top + 160, left : left + 160] for top, left in corners]
    assert [set(np.unique(truth[windows[end]])) for end in (0, -1)] == [{0, 1}, {0, 2}]
    (episode := tmp_path / "set/episode_0").mkdir(parents=True)
    make_video(episode / "front.mp4", [rgb] * len(windows))
    make_video(episode / "wrist.mp4", [rgb[window] for window in windows])

    def box(mask):
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return f"{left},{top},{left + width},{top + height}"

    objects = [f"rubbish={box(truth == 1)}", f"bin={box(truth == 2)}"]
    objects += [f"rubbish={box(truth[windows[0]] == 1)}@wrist", f"bin={box(truth[windows[-1]] == 2)}@wrist:11"]
    options = {"cameras": ["front", "wrist"], "what": "clip-rn50", "labels": 24, "steps": 200}
    teach([episode.parent], tmp_path / "a.plan", objects, **options)
    assert "wrist (160x160)" in succeeds("info", tmp_path / "a.plan").stdout
    pipeline = ocr_rt.load(tmp_path / "a.plan")
    for end, shown, away in (0, 1, 2), (-1, 2, 1):
        labels = pipeline.locate(np.ascontiguousarray(rgb[windows[end]]), "wrist")
        assert iou(labels == shown, truth[windows[end]] == shown) > 0.7 and away not in labels
