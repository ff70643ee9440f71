"""Other people's data: LeRobot v2.1 and v3, RLBench, folders of images, and the public writer."""

import json
import pickle
import sys
from pathlib import Path
from types import ModuleType

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import greys, make_lerobot, make_video

from ocr_rt.commands.info import describe, in_words
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.writer import write_episode
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.policy.columns import states_of
from ocr_rt.rig import FRANKA_HAND


def numbers_in(footage):
    return [round(rgb.mean() / 8) for rgb in footage.read(range(footage.frames))]


def test_a_partial_lerobot_v2_set_names_its_absent_and_damaged_episodes_and_keeps_the_rest(tmp_path, capfd):
    rows = np.arange(12.0).reshape(6, 2)
    make_lerobot(tmp_path, {index: (greys(7), rows, rows + 1) for index in (2, 3, 5)}, total=9)
    next(tmp_path.rglob("episode_000003.mp4")).write_bytes(b"lost")
    source, said = open_source(tmp_path), capfd.readouterr().err
    assert list(source.episodes) == [2, 5] and "episodes 0-1,4,6-8" in said and "Leaving out episode 3" in said
    episode = source.episodes[5]
    assert numbers_in(episode.first) == list(range(6)) and episode.instruction == "tidy up"
    np.testing.assert_array_equal(episode.columns()["action"], rows + 1)


@pytest.fixture
def packed(tmp_path):
    """LeRobot v3: three episodes in one video and one table, listed in two files; and a camera stored as images."""
    lengths, video = [5, 9, 11], "videos/observation.images.top"
    starts, indices = np.cumsum([0, *lengths]), np.repeat([0, 1, 2], lengths)
    features = {
        "observation.images.top": {"dtype": "video"},
        "wrist": {"dtype": "image"},
        "action": {"dtype": "float32"},
    }
    paths = {
        "data_path": "data/{chunk_index}/{file_index}.parquet",
        "video_path": "videos/{video_key}/{chunk_index}/{file_index}.mp4",
    }
    info = {"codebase_version": "v3.0", "fps": 10, "total_episodes": 3, "features": features, **paths}
    for folder in "data/0", "meta/episodes/chunk-000":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "meta/info.json").write_text(json.dumps(info))
    make_video(tmp_path / video / "0/0.mp4", greys(27))
    pictures = [{"bytes": cv2.imencode(".png", each)[1].tobytes(), "path": ""} for each in greys(25)]
    pq.write_table(
        pa.table({"episode_index": indices, "action": np.arange(25.0), "wrist": pictures}),
        tmp_path / "data/0/0.parquet",
    )
    place = {f"{kind}/{key}_index": 0 for kind in ("data", video) for key in ("chunk", "file")}
    rows = [
        {"episode_index": n, "length": lengths[n], f"{video}/from_timestamp": starts[n] / 10, **place} for n in range(3)
    ]
    for number, some in enumerate([rows[:1], rows[1:]]):
        pq.write_table(pa.Table.from_pylist(some), tmp_path / f"meta/episodes/chunk-000/file-00{number}.parquet")
    return tmp_path


def test_lerobot_v3_episodes_are_cut_from_their_shared_files(packed):
    episodes = open_source(packed, ["top", "wrist"]).episodes
    for index, expected in enumerate([range(5), range(5, 14), range(14, 25)]):
        assert [numbers_in(view) for view in episodes[index].views.values()] == [list(expected)] * 2
        assert episodes[index].columns()["action"].ravel().tolist() == list(expected)
    assert len({view.checksum for episode in episodes.values() for view in episode.views.values()}) == 6


def test_a_set_with_several_cameras_lists_them(packed):
    for cameras in [], ["front"]:
        with pytest.raises(UsageError, match="--camera: top, wrist"):
            open_source(packed, cameras)
    assert describe(packed)["cameras"] == ["top", "wrist"]


def test_a_data_set_cannot_point_outside_itself(packed):
    info = json.loads((packed / "meta/info.json").read_text())
    (packed / "meta/info.json").write_text(json.dumps(info | {"video_path": "../{video_key}.mp4"}))
    with pytest.raises(SourceError, match="no episode that can be read"):
        open_source(packed, ["top"])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_rlbench_is_read_without_rlbench_and_its_pickles_run_no_code(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # classes of its names exist only while the files are written
        for name in "rlbench", "rlbench.demo", "rlbench.backend", "rlbench.backend.observation":
            patch.setitem(sys.modules, name, ModuleType(name))
        demo, steps = type("Demo", (), {"__module__": "rlbench.demo"})(), []
        step_class = type("Observation", (), {"__module__": "rlbench.backend.observation"})
        sys.modules["rlbench.demo"].Demo = type(demo)
        sys.modules["rlbench.backend.observation"].Observation = step_class
        for number in range(11):
            steps.append(step_class())
            vars(steps[-1]).update(
                gripper_pose=np.full(7, number / 10),
                gripper_open=np.float64(1),
                joint_positions=np.zeros(7),
                joint_velocities=np.ones(7),
            )
        demo._observations = steps
        for index, content in (2, demo), (10, Trap(tmp_path / "ran")):
            (pictures := tmp_path / f"variation0/episodes/episode{index}/front_rgb").mkdir(parents=True)
            (pictures.parent / "low_dim_obs.pkl").write_bytes(pickle.dumps(content))
            for number, rgb in enumerate(greys(11)):
                cv2.imwrite(str(pictures / f"{number}.png"), rgb)
    (tmp_path / "variation0/variation_descriptions.pkl").write_bytes(pickle.dumps(["reach it", "touch it"]))
    sound, trapped = open_source(tmp_path).episodes.values()
    assert numbers_in(sound.first) == list(range(11)) and sound.instruction == "reach it"
    assert sound.columns()["action"][3].tolist() == [0.4] * 7 + [1]
    with pytest.raises(SourceError, match="it would call"):
        trapped.columns()
    assert not (tmp_path / "ran").exists()


def test_a_folder_of_images_is_in_natural_order_whatever_else_lies_there(tmp_path):
    for number, rgb in enumerate(greys(12)):
        forms = {0: rgb[..., 0], 1: np.dstack([rgb, 255 + 0 * rgb[..., 0]]), 2: rgb.astype(np.uint16) * 257}
        name = f"Frame {number}.PNG" if number % 2 else f"frame {number}.png"
        (tmp_path / name).write_bytes(cv2.imencode(".png", forms.get(number, rgb))[1].tobytes())
    for stray in "notes.txt", "._frame 1.png", "preview.mp4":
        (tmp_path / stray).write_text("x")
    assert numbers_in(open_source(tmp_path).first) == list(range(12))
    cv2.imwrite(str(tmp_path / "frame 12.png"), np.zeros((9, 9), np.uint8))
    with pytest.raises(SourceError, match=r"frame 12\.png is 9x9"):
        numbers_in(open_source(tmp_path).first)


def test_the_public_writer_makes_a_recording_and_refuses_what_does_not_add_up(tmp_path):
    poses = np.column_stack([np.linspace(0.3, 0.5, 6), np.tile([0, 0.2, 1, 0, 0, 0], (6, 1))])
    given = {"poses": poses, "closed": [0, 0, 0, 1, 1, 1], "fps": 15, "robot": "fr3", "flange_from_tool": FRANKA_HAND}
    for change, message in (
        ({"poses": poses * [1000, *[1] * 6]}, "millimetres"),
        ({"closed": [0.5] * 6}, "true or false"),
    ):
        with pytest.raises(UsageError, match=message):
            write_episode(tmp_path, {"top": greys(6)}, **given | change)
    for count in 5, 7:
        with pytest.raises(UsageError, match="another number of images"):
            write_episode(tmp_path, {"top": greys(count)}, **given)
    for words in "left", "right", "left":
        write_episode(tmp_path, {"top": iter(greys(6))}, instruction=words, **given)
    episodes = open_source(tmp_path).episodes
    assert [each.instruction for each in episodes.values()] == ["left", "right", "left"]
    assert pq.read_table(tmp_path / "data")["task_index"].to_pylist() == [0] * 6 + [1] * 6 + [0] * 6
    states = states_of(episodes[2].columns())
    np.testing.assert_allclose([state.base_from_tool.vector for state in states], poses, atol=1e-6)
    assert [state.gripper_closed for state in states] == given["closed"] and numbers_in(episodes[2].first) == list(
        range(6)
    )


def test_folders_with_a_video_for_each_camera_are_episodes(tmp_path, capsys):
    cameras = {"top.mp4": (48, 64), "wrist.mp4": (32, 32)}
    for number, length in (2, 3), (10, 5), (11, 4):
        (folder := tmp_path / f"episode_{number}").mkdir()
        for name, size in cameras.items():
            make_video(folder / name, greys(length, *size))
    (tmp_path / "episode_10/top.mp4").rename(tmp_path / "episode_10/Top.MP4")
    (tmp_path / "episode_11/wrist.mp4").unlink()

    episodes = open_source(tmp_path, ["wrist", "top"]).episodes.values()
    assert [[(view.width, view.frames) for view in each.views.values()] for each in episodes] == [
        [(32, 3), (64, 3)],
        [(32, 5), (64, 5)],
    ]
    assert "Leaving out episodes 2" in capsys.readouterr().err
    assert "Cameras: top (64x48), wrist (32x32)" in in_words(describe(tmp_path))


def test_a_folder_of_previews_does_not_hide_episodes_of_images(tmp_path):
    for name in "episode_0", "previews":
        (tmp_path / name).mkdir()
    cv2.imwrite(tmp_path / "episode_0/0.png", greys(9)[-1])
    make_video(tmp_path / "previews/0.mp4", greys(3))
    assert open_source(tmp_path).first.path == tmp_path / "episode_0"


def test_info_names_a_data_sets_columns(tmp_path):
    rows, names = np.zeros((2, 2)), {"state_names": ["pan", "lift"], "action_names": ["to pan", "to lift"]}
    write_episode(tmp_path, {"top": greys(2)}, states=rows, actions=rows, fps=10, robot="so101", **names)
    (tmp_path / "meta/ocr_rt.json").unlink()  # as after LeRobot has edited it
    assert in_words(describe(tmp_path)).endswith("observation.state: pan, lift\naction: to pan, to lift")


@pytest.mark.parametrize(
    ("file", "given"),
    [
        ("demo.HDF5", "demo.HDF5"),
        ("set/episode_0.h5", "set"),
        ("replay.zarr.zip", "replay.zarr.zip"),
        ("replay/.zgroup", "replay"),
        ("set/replay.zarr/zarr.json", "set"),
    ],
)
def test_hdf5_and_zarr_are_told_how_to_convert(tmp_path, file, given):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_bytes(b"\x89HDF")
    with pytest.raises(SourceError, match=r"HDF5 or zarr.*write_episode"):
        open_source(tmp_path / given)
