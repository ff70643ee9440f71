"""Data sets, pictures, videos and lenses as other tools write them."""

import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import greys, make_lerobot, make_video

from ocr_rt.calibration.lens_files import read_lens
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.policy.angles import find_wraps, unwrapped, wrapped
from ocr_rt.policy.columns import ACTION, STATE
from ocr_rt.policy.conventions import Conventions
from ocr_rt.rig import FISHEYE

TOP = "observation.images.top"
ROWS = np.zeros((4, 2))


def levels(footage):
    """The numbers of `greys`."""
    return [round(rgb.mean() / 8) for rgb in footage.read(range(footage.frames))]


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def packed(folder, spans, timestamps):
    """A v3 data set at 10 Hz, whose one video has 30 frames. Each episode has a span of it, and its rows' times."""
    make_video(folder / "videos/0.mp4", greys(30))
    for part in "meta/episodes/chunk-000", "data":
        (folder / part).mkdir(parents=True)
    rows = [
        {"episode_index": index, "length": len(times)}
        | {f"videos/{TOP}/from_timestamp": start, f"videos/{TOP}/to_timestamp": end}
        for index, ((start, end), times) in enumerate(zip(spans, timestamps, strict=True))
    ]
    pq.write_table(pa.Table.from_pylist(rows), folder / "meta/episodes/chunk-000/file-000.parquet")
    table = [{"episode_index": index, "timestamp": time} for index, times in enumerate(timestamps) for time in times]
    pq.write_table(pa.Table.from_pylist(table), folder / "data/0.parquet")
    info = {"codebase_version": "v3.0", "fps": 10, "total_episodes": len(spans), "features": {TOP: {"dtype": "video"}}}
    (folder / "meta/info.json").write_text(
        json.dumps(info | {"data_path": "data/0.parquet", "video_path": "videos/0.mp4"})
    )


def test_rows_meet_frames_by_their_timestamps_and_never_those_of_the_next_episode(tmp_path, capsys):
    regular = [0, 0.1, 0.2, 0.3]
    spans = (0, 0.3), (0.4, 0.6), (0.6, 1.6), (2.8, 3.2)
    packed(tmp_path, spans, [regular, regular, [0.1, 0.2, 0.6, 0.61, 0.9], regular])
    episodes = open_source(tmp_path).episodes
    assert {index: levels(each.first) for index, each in episodes.items()} == {0: [0, 1, 2, 3], 2: [7, 8, 12, 12, 15]}
    said = capsys.readouterr().err
    assert "Leaving out episode 1" in said and "Leaving out episode 3" in said


def test_the_episodes_are_those_that_are_listed_under_either_name_for_a_chunk(tmp_path, capsys):
    make_lerobot(tmp_path, {index: (greys(4), ROWS, ROWS) for index in (0, 2, 6)}, total=7)
    listing, info = tmp_path / "meta/episodes.jsonl", tmp_path / "meta/info.json"
    listing.write_text("\n".join(listing.read_text().splitlines()[index] for index in (0, 2, 6)))
    info.write_text(info.read_text().replace("episode_chunk", "chunk_index"))
    edit_json(info, total_episodes=3)
    assert list(open_source(tmp_path).episodes) == [0, 2, 6] and not capsys.readouterr().err
    edit_json(info, video_path="videos/{shard}.mp4")
    with pytest.raises(SourceError):
        open_source(tmp_path)
    assert "video_path 'videos/{shard}.mp4'" in capsys.readouterr().err


def encode(path, frame, codec, options=None, prepare=lambda stream: None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate=10, options=options)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = frame.width, frame.height, frame.format.name
        prepare(stream)
        for number in range(4):
            frame.pts, frame.time_base = number, Fraction(1, 10)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def test_depth_is_no_camera_and_is_read_in_metres_by_lerobots_rule(tmp_path):
    make_lerobot(tmp_path, {0: (greys(4), ROWS, ROWS)}, total=1)
    metres = np.tile(np.linspace(0.3, 2, 64), (48, 1))
    codes = np.rint(4095 * np.log((metres + 3.5) / 3.51) / np.log(13.5 / 3.51)).astype(np.uint16)
    path = tmp_path / f"videos/{TOP}_depth/chunk-000/episode_000000.mp4"
    encode(path, av.VideoFrame.from_ndarray(codes, "gray12le"), "libx265", {"x265-params": "lossless=1:log-level=none"})
    features = {TOP: {"dtype": "video"}, f"{TOP}_depth": {"dtype": "video", "info": {"is_depth_map": True}}}
    edit_json(tmp_path / "meta/info.json", features=features)
    source = open_source(tmp_path)
    assert source.catalogue.cameras == ["top"] and source.catalogue.has_depth
    np.testing.assert_allclose(next(source.first.with_depth([2])).depth, metres, atol=0.001)
    with pytest.raises(SourceError, match="as depth has"):
        open_source(path)


def corner_frame():
    """48x72, with a white square at its top left."""
    rgb = np.zeros((48, 72, 3), np.uint8)
    rgb[:16, :16] = 255
    return rgb


def first_frame(path):
    return next(open_source(path).first.read([0]))


def test_a_video_has_the_proportions_that_a_viewer_gives_it(tmp_path):
    def narrow_pixels(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(8, 9)

    frame = av.VideoFrame.from_ndarray(corner_frame(), "rgb24").reformat(format="yuv420p")
    assert first_frame(encode(tmp_path / "a.mp4", frame, "libx264", prepare=narrow_pixels)).shape == (48, 64, 3)


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (-90, False), (180, False), (0, True), (90, True)])
def test_a_video_is_turned_and_mirrored_as_its_file_asks(tmp_path, degrees, mirrored):
    frame = av.VideoFrame.from_ndarray(corner_frame(), "rgb24").reformat(format="yuv420p")
    path = encode(
        tmp_path / "a.mov", frame, "libx264", prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )
    expected = np.rot90(corner_frame(), degrees // 90)[:, :: -1 if mirrored else 1]
    assert cv2.absdiff(first_frame(path), np.ascontiguousarray(expected)).mean() < 2


def test_the_white_of_an_hdr_video_is_white(tmp_path):
    planes = np.full((72, 64), 512, np.uint16)
    planes[:48] = 64 + round(0.75 * 876)  # HLG's reference white
    frame = av.VideoFrame.from_ndarray(planes, "yuv420p10le")

    def tag(tagged):
        tagged.colorspace, tagged.color_primaries, tagged.color_trc, tagged.color_range = 9, 9, 18, 1

    tag(frame)
    path = encode(
        tmp_path / "a.mov", frame, "libx265", {"x265-params": "log-level=none"}, lambda s: tag(s.codec_context)
    )
    assert first_frame(path).min() > 245


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("depth.png", np.full((48, 64), 900, np.uint16), "as depth does"),
        ("depth.tiff", np.full((48, 64), 0.9, np.float32), "as depth does"),
        ("mask.png", np.eye(48, dtype=np.uint8) * 3, "come out black"),
        ("raw.png", np.full((48, 64, 3), 1000, np.uint16), "come out black"),
        ("cut.png", np.zeros((48, 64, 4), np.uint8), "transparent"),
    ],
)
def test_a_picture_that_is_no_colour_frame_is_named(tmp_path, name, values, message):
    cv2.imwrite(tmp_path / name, values)
    for path in tmp_path, tmp_path / name:
        with pytest.raises(SourceError, match=f"{name} is no colour frame.*{message}"):
            open_source(path)


def test_deep_and_grey_pictures_are_read_and_a_phones_heic_is_refused(tmp_path):
    cv2.imwrite(tmp_path / "1.png", np.full((48, 64, 3), (0, 0x8000, 0xFFFF), np.uint16))
    cv2.imwrite(tmp_path / "2.png", np.full((48, 64), 90, np.uint8))
    assert [rgb[0, 0].tolist() for rgb in open_source(tmp_path).first.read([0, 1])] == [[255, 128, 0], [90] * 3]
    (tmp_path / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(SourceError, match="Export it as a JPEG"):
        open_source(tmp_path / "IMG_1.HEIC")


HOLDING = np.repeat([0.0, 1, 0], 10)
DECLARED = ["space=pose", "units=m", "rotation=rotvec", "angles=rad", "actions=absolute"]


def gripping(state, action, *declared):
    """What is read as closed, and the conventions that a plan would keep."""
    columns = {name: np.column_stack([np.zeros((30, 6)), grip]) for name, grip in ((STATE, state), (ACTION, action))}
    conventions = Conventions.parse([*DECLARED, *declared], {})
    return conventions.convert(columns, 10)[ACTION][:, -1], conventions.fitted_to([columns])


def test_a_grippers_state_and_action_have_their_own_ranges():
    closed, _ = gripping(0.04 - 0.02 * HOLDING, 2 * HOLDING - 1, "gripper=-1:1", "gripper-state=0.04:0")
    np.testing.assert_array_equal(closed, HOLDING)


def test_a_grasp_of_a_wide_object_counts_and_is_never_commanded_further():
    closed, fitted = gripping(0.4 * HOLDING, 0.45 * HOLDING, "gripper=0:1")
    np.testing.assert_array_equal(closed, HOLDING)
    assert (fitted.declared["gripper"], fitted.declared["gripper-state"]) == ("0:0.45", "0:1")


@pytest.mark.parametrize(
    ("state", "action", "declared", "cause"),
    [
        (0.04 - 0.02 * HOLDING, 2 * HOLDING - 1, "gripper=-1:1", "state hardly moves"),
        (0.04 - 0.02 * HOLDING, 2 * HOLDING - 1, "gripper=0.04:0", "action leaves its range"),
        (1 - 0.5 * HOLDING, HOLDING, "gripper=0:1", "opens when the action closes"),
        (0.5 * HOLDING, HOLDING, "gripper=1:0", "never opens"),
    ],
)
def test_a_gripper_that_the_data_contradicts_is_refused(state, action, declared, cause):
    with pytest.raises(UsageError, match=cause):
        gripping(state, action, declared)


@pytest.mark.parametrize("turn", [2 * np.pi, 360])
def test_an_angle_that_wraps_is_made_continuous_and_goes_back_as_it_came(turn):
    swing = turn * (0.5 + 0.1 * np.sin(np.linspace(0, 9, 200)))
    rows = np.column_stack([(swing + turn / 2) % turn - turn / 2, np.linspace(0, turn, 200), turn * (swing > turn / 2)])
    wraps = find_wraps(rows)
    np.testing.assert_allclose(unwrapped(rows, wraps), np.column_stack([swing, rows[:, 1:]]))
    np.testing.assert_allclose(wrapped(unwrapped(rows, wraps), wraps), rows, atol=1e-9)


MATRIX, BENDING = np.array([[300.0, 0, 321], [0, 301, 238], [0, 0, 1]]), [0.12, -0.02, 0.001, -0.0005]


@pytest.mark.parametrize("name", ["camera.yaml", "out_camera_data.xml"])
@pytest.mark.parametrize(("is_fisheye", "coefficients"), [(1, BENDING), (0, [*BENDING, 0.1, *[0] * 9])])
def test_a_lens_reads_as_opencv_writes_it(tmp_path, name, is_fisheye, coefficients):
    file = cv2.FileStorage(tmp_path / name, cv2.FILE_STORAGE_WRITE)
    entries = {"image_width": 640, "image_height": 480, "fisheye_model": is_fisheye, "camera_matrix": MATRIX}
    for key, value in (entries | {"distortion_coefficients": np.array(coefficients)[:, None]}).items():
        file.write(key, value)
    file.release()
    lens, size = read_lens(tmp_path)
    assert size == (640, 480) and (lens.model == FISHEYE) == is_fisheye and np.array_equal(lens.matrix, MATRIX)
    assert lens.distortion == pytest.approx(coefficients[:8])


def test_a_lens_reads_as_ros_writes_it_and_a_doubtful_model_is_refused(tmp_path):
    def read(model):
        message = f"height: 480\nwidth: 640\n{model}\nD: {BENDING}\nK: {MATRIX.ravel().tolist()}\n---\n"
        (tmp_path / "ost.yaml").write_text(message)
        return read_lens(tmp_path)[0].model

    assert read("camera_model: fisheye") == read("distortion_model: equidistant") == FISHEYE
    assert read('distortion_model: "plumb_bob"') != FISHEYE
    for model, message in ("camera_model: omni", "'omni' is none of"), ("", "either kind"):
        with pytest.raises(SourceError, match=message):
            read(model)
