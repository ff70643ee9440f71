"""Videos and recordings."""

import json
import shutil

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from support import assert_true_statistics, greys, make_video, record

from ocr_rt.commands.info import describe
from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.episodes.recorder import Recorder
from ocr_rt.episodes.recording import read_setup
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.writer import write_episode
from ocr_rt.errors import SourceError
from ocr_rt.policy.columns import states_of


def number_of(rgb):
    return round(rgb.mean() / 8)


def test_a_video_gives_the_frames_asked_for(tmp_path):
    video = make_video(tmp_path / "a: clip é.MP4", greys(20))
    assert (video.width, video.height, video.fps, video.frames) == (64, 48, 10, 20)
    assert [number_of(rgb) for rgb in video.read([0, 7, 19])] == [0, 7, 19]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"not a video" * 99, lambda data: data[: len(data) // 2]])
def test_an_unreadable_video_is_named(tmp_path, damage):
    path = make_video(tmp_path / "clip.mp4", greys(20)).path
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SourceError, match=r"clip\.mp4 cannot be read as a video"):
        open_source(path)


def test_a_download_that_was_cut_short_is_refused_though_its_header_is_whole(tmp_path):
    path, random = tmp_path / "web.mp4", np.random.default_rng(0)
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=10, width=64, height=48)
        for image in random.integers(256, size=(40, 48, 64, 3), dtype=np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
    assert open_source(path).first.frames == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SourceError, match=r"cut short, at \d+ of 40 frames"):
        open_source(path)


def test_a_recording_has_lerobots_layout(recording):
    info = json.loads((recording / "meta/info.json").read_text())
    data, episodes = (pq.read_table(recording / name).to_pydict() for name in ("data", "meta/episodes"))
    assert (info["codebase_version"], info["total_episodes"]) == ("v3.0", 2)
    assert set(info["features"]) == {*data, "observation.images.front"}
    assert data["index"] == list(range(info["total_frames"]))
    assert episodes["dataset_from_index"] == [0, episodes["length"][0]]
    assert [episode["frames"] for episode in describe(recording)["episodes"]] == episodes["length"]


def test_a_recording_holds_what_the_rig_gave_with_lossless_depth(recording, world):
    world.reset(DEMONSTRATION, 0, 0)
    frame, source = world.camera.newest(), open_source(recording)
    with av.open(str(recording / "depth/observation.images.front/chunk-000/file-000.mkv")) as depth:
        np.testing.assert_array_equal(next(depth.decode(video=0)).to_ndarray(), np.rint(frame.depth / 0.001))
    assert np.abs(next(source.first.read([0])).astype(int) - frame.rgb).mean() < 4
    assert states_of(source.episodes[0].columns())[0].base_from_tool.distance(world.robot.state().base_from_tool) < 1e-6


def test_record_adds_only_to_a_matching_recording(recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "copy")
    with pytest.raises(SourceError, match="another camera and rate"):
        record(folder, ["sim:side"], episodes=1, rate_hz=5)
    record(folder, episodes=1)
    index = pq.read_table(folder / "data")["index"].to_pylist()
    assert list(open_source(folder).episodes) == [0, 1, 2] and index == list(range(len(index)))


def test_record_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SourceError, match="is not a recording"):
        record(tmp_path, episodes=1)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_an_interrupted_episode_leaves_the_recording_as_it_was(recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "copy")
    before = sorted(folder.rglob("*"))
    with pytest.raises(KeyboardInterrupt), Recorder(folder, read_setup(folder)).episode():
        raise KeyboardInterrupt
    assert sorted(folder.rglob("*")) == before and len(open_source(folder).episodes) == 2


def test_a_damaged_episode_is_named_and_the_rest_are_kept(recording, tmp_path, capsys):
    folder = shutil.copytree(recording, tmp_path / "copy")
    (folder / "videos/observation.images.front/chunk-000/file-000.mp4").write_bytes(b"lost")
    assert list(open_source(folder).episodes) == [1]
    assert "Leaving out episode 0" in capsys.readouterr().err


def test_a_recordings_statistics_stay_true_though_an_episode_was_cut_off_after_them(tmp_path, monkeypatch):
    def add(length):
        rows = np.random.default_rng(length).normal(length, length, (2, length, 3))
        images = {"top": greys(length), "wrist": greys(length, 6, 8)[::-1]}
        write_episode(tmp_path, images, states=rows[0], actions=rows[1], fps=10, robot="so101")

    add(5), add(20)
    assert_true_statistics(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Recorder, "_write_info", lambda _: 1 / 0)
        add(9)
    add(3)
    assert_true_statistics(tmp_path)
