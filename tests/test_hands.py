"""From a hand to a tool, with its grasps."""

import os
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from ocr_rt.episodes.hand_track import read_hand_track
from ocr_rt.episodes.record3d import write_r3d
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError
from ocr_rt.export.hands.grasp_file import corrected_grasps, grasps_file, read_grasps, write_grasps
from ocr_rt.export.hands.grasps import find_grasps
from ocr_rt.export.hands.landmarks import FINGERS, THUMB, Hand, Landmarker
from ocr_rt.export.hands.tool import bridged, measure_hand, track_tool
from ocr_rt.observation import Frame, placed
from ocr_rt.rig import Intrinsics
from ocr_rt.sim.human.film import FPS, Shoot


@pytest.fixture(scope="module")
def tracks():
    """Each episode's true gesture, and its stored track in the table's frame."""
    found = []
    for episode in range(12):
        with closing(Shoot(1, episode)) as shoot:
            rows = shoot.hand_track()
            rows[:, :3] = [p.apply(row[:3]) for p, row in zip(shoot.poses, rows, strict=True)]
            found.append((shoot.gesture, rows))
    return found


def test_the_simulated_track_is_over_15_mm_off_and_has_gaps(tracks):
    errors = np.concatenate([np.linalg.norm(rows[:, :3] - truth.positions, axis=1) for truth, rows in tracks])
    assert np.nanmean(errors) > 0.015 and np.isnan(errors).mean() > 0.05


def clouds_of(path):
    """Of one small object that follows the path."""
    points = path[:, None, None] + np.random.default_rng(0).uniform(-0.02, 0.02, (1, 64, 3))
    return np.pad(points, [(0, 0)] * 3 + [(0, 1)], constant_values=1)


@pytest.mark.parametrize("cue", ["the object", "the fingers", "the hand's being lost"])
def test_the_grasp_and_the_release_are_found_where_they_happen_by_any_one_cue(tracks, cue):
    for truth, rows in tracks:
        rows, frames = rows.copy(), np.arange(len(rows))
        if cue != "the fingers":
            rows[:, 3] = 0.06
        if cue == "the hand's being lost":
            rows[truth.grasp : truth.release, :] = np.nan
        visible = (frames < truth.grasp) | (cue == "the object")
        path = truth.positions[np.where(visible, frames.clip(truth.grasp, truth.release), truth.grasp)]
        events = find_grasps(bridged(rows, FPS), FPS, clouds_of(path), visible[:, None])
        np.testing.assert_allclose(truth.positions[events], truth.positions[[truth.grasp, truth.release]], atol=0.025)


def test_fingers_that_close_on_an_object_and_leave_it_there_grasp_nothing(tracks):
    truth, rows = tracks[0]
    still = clouds_of(truth.positions[[truth.grasp] * len(rows)])
    assert find_grasps(bridged(rows, FPS), FPS, still, np.ones((len(rows), 1), bool)) == []


def test_fingertips_get_their_depth_from_the_palm_and_not_from_what_lies_behind_them():
    lens, joints = Intrinsics(fx=500, fy=500, cx=320, cy=240), np.random.default_rng(0).normal(0, 0.01, (21, 3))
    joints[THUMB], joints[FINGERS] = [-0.03, 0.09, 0.05], [0.03, 0.09, 0.05]
    seen = joints + np.array([0, 0, 0.6])
    depth = np.full((480, 640), 2, np.float32)
    depth[210:270, 290:350] = 0.59
    row = measure_hand(Hand(seen[:, :2] / seen[:, 2:] * 500 + [320, 240], joints), Frame(None, depth, lens=lens))
    np.testing.assert_allclose(row, [0, 0.09, 0.65, 0.06], atol=0.008)


@pytest.mark.parametrize(
    "text",
    [
        "grasp 12\nrelease 30\n",
        "\ufeffMy grasps\r\n\r\nGRASP;12\r\nRelease;30,0 # late\r\n",
        "Grasps of take 3, 2027-01-04\ngrasp 12\nrelease 30",
        "event,frame\n12\tgrasp\n30 release",
    ],
)
def test_a_corrected_file_reads_the_same_however_it_was_typed(tmp_path, text):
    (path := tmp_path / "a.txt").write_text(text)
    assert read_grasps(path, 40) == [12, 30]
    write_grasps(path, [12, 30, 35], "abc")
    assert read_grasps(path, 40) == [12, 30, 35]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("release 3", "line 1: write `grasp FRAME`"),
        ("grasp 9\nrelease 3", "line 2: frame 3 is not after 9"),
        ("grsap 3\nrelaese 9\ngrasp 12\nrelease 30", "line 1: write `grasp FRAME`"),
        ("A title\ngraps at 3\ngrasp 12", "line 2: write `grasp FRAME`"),
        ("grasp\ngrasp 12", "line 1: write `grasp FRAME`"),
        ("grasp 40", "no frame 40"),
        ("grasp 1.5", "no frame 1.5"),
        ("grasp 3\nrelaese 9", "line 2: write `release FRAME`"),
    ],
)
def test_a_mistake_in_it_is_named(tmp_path, text, message):
    (path := tmp_path / "a.txt").write_text(text)
    with pytest.raises(SourceError, match=message):
        read_grasps(path, 40)


def test_a_stored_track_may_have_gaps_and_decimal_commas_but_not_millimetres(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "A title\nFrame;X;Y;Z;Opening\n0;0,1;0,2;0,6;0,05\n1;;;;\n2;NaN;NaN;NaN;NaN\n"
    )
    np.testing.assert_array_equal(read_hand_track(path, 3), [[0.1, 0.2, 0.6, 0.05], *[[np.nan] * 4] * 2])
    path.write_text("frame,x,y,z,opening\n0,100,200,600,50\n")
    with pytest.raises(SourceError, match="millimetres"):
        read_hand_track(path, 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,0,0,0.6,0.05\n1,0,0,0.7,0.05", "line 3: frame 1 is there twice"),
        ("1,0,0,0.6,4.2", "no hand opens by 4.2 m"),
        ("1,0,0,-0.6,0.05", "behind the camera"),
    ],
)
def test_a_track_that_no_hand_could_make_is_named(tmp_path, rows, message):
    (path := tmp_path / "a.csv").write_text(f"frame,x,y,z,opening\n{rows}")
    with pytest.raises(SourceError, match=message):
        read_hand_track(path, 3)


def test_a_video_that_is_shot_again_takes_none_of_the_old_takes_grasps(tmp_path):
    old, new = (SimpleNamespace(path=tmp_path / "a.r3d", checksum=each, frames=40) for each in ("old", "new"))
    write_grasps(path := grasps_file(old.path), [12, 30], "old")
    assert corrected_grasps(old) is None and corrected_grasps(new) is None

    path.write_text(path.read_text().replace("grasp 12", "grasp 14"))
    assert corrected_grasps(old) == [14, 30]
    with pytest.raises(SourceError, match="an earlier take"):
        corrected_grasps(new)

    path.write_text("grasp 14")
    new.path.touch()
    assert corrected_grasps(new) == [14]
    os.utime(path, (0, 0))
    with pytest.raises(SourceError, match="an earlier take"):
        corrected_grasps(new)


def test_a_recording_in_which_the_model_finds_no_hand_is_named(world, tmp_path):
    world.reset(0, 0, 0)
    frame = placed(world.camera.newest(), world.camera.spec, world.robot.state())
    write_r3d(path := tmp_path / "a.r3d", [frame] * 8, FPS, "")
    landmarker = Landmarker()
    with pytest.raises(SourceError, match=r"No hand is in view in .*a\.r3d"):
        track_tool(open_source(path).first, lambda: landmarker)
