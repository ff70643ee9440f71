"""Cameras. RealSense's own library records a software device, and plays the file through its real pipeline."""

import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from support import FakeClock, greys, make_video

from ocr_rt.cameras.devices import open_device
from ocr_rt.cameras.devices.realsense import choose_serial, rs
from ocr_rt.cameras.devices.webcam import captured
from ocr_rt.cameras.live import LiveCamera
from ocr_rt.cameras.playback import played
from ocr_rt.commands.info import describe
from ocr_rt.episodes.realsense import playing
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import CameraError, SourceError, UsageError
from ocr_rt.observation import Frame

SCALE, BASELINE, FOCAL = 0.0001, 0.05, 100.0  # a D405's depth unit; m from the depth camera to the colour one


def add_stream(device, kind, layout, size, number):
    lens, stream = rs.intrinsics(), rs.video_stream()
    lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 64, 48, FOCAL, FOCAL, 31.5, 23.5
    lens.model, lens.coeffs = rs.distortion.brown_conrady, [0.01 * number, 0, 0, 0, 0]
    stream.type, stream.fmt, stream.bpp, stream.uid, stream.intrinsics = kind, layout, size, number, lens
    stream.width, stream.height, stream.fps = 64, 48, 30
    sensor = device.add_sensor(kind.name)
    return sensor, sensor.add_video_stream(stream)


@pytest.fixture(scope="module")
def db3(tmp_path_factory):
    """Twenty frames, more than the library's pool holds. A near strip stands before a far wall."""
    path, device = tmp_path_factory.mktemp("realsense") / "take é.db3", rs.software_device()
    (depth, depths), (colour, colours) = (
        add_stream(device, *each)
        for each in [(rs.stream.depth, rs.format.z16, 2, 0), (rs.stream.color, rs.format.bgr8, 3, 1)]
    )
    depth.add_read_only_option(rs.option.depth_units, SCALE)
    shift = rs.extrinsics()
    shift.rotation, shift.translation = np.eye(3).ravel().tolist(), [BASELINE, 0, 0]
    depths.register_extrinsics_to(colours, shift)
    recorder, units = rs.recorder(str(path), device), np.full((48, 64), 25000, np.uint16)
    units[:, 20:30] = 5000
    for sensor, profile in (depth, depths), (colour, colours):
        sensor.set_metadata(rs.frame_metadata_value.actual_fps, 30000)
        sensor.open(profile)
        sensor.start(lambda frame: None)
    for number in range(20):
        for sensor, profile, pixels in (
            (depth, depths, units),
            (colour, colours, np.full((48, 64, 3), (10 * number, 0, 200), np.uint8)),
        ):
            frame = rs.software_video_frame()
            frame.pixels, frame.bpp, frame.stride = pixels, pixels.strides[1], pixels.strides[0]
            frame.profile, frame.frame_number, frame.depth_units = profile.as_video_stream_profile(), number + 1, SCALE
            frame.timestamp, frame.domain = 5000 + number * 1000 / 30, rs.timestamp_domain.hardware_clock
            sensor.on_video_frame(frame)
        time.sleep(0.02)
    for sensor in depth, colour:
        sensor.stop()
        sensor.close()
    del recorder, sensor, depth, colour, device
    return path


def test_a_realsense_file_gives_every_frame_with_aligned_depth_in_metres_and_the_devices_times(db3):
    info, footage = describe(db3), open_source(db3).first
    assert (info["has_depth"], info["episodes"], info["width"]) == (True, [{"index": 0, "frames": 20}], 64)
    frames = list(footage.frames_at(range(20)))
    assert [frame.rgb[0, 0].tolist() for frame in frames] == [[200, 0, 10 * number] for number in range(20)]
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(20) / 30, atol=1e-4)
    row, moved = frames[5].depth[24], round(FOCAL * BASELINE / 0.5)
    np.testing.assert_allclose(row[21 + moved : 29 + moved], 0.5, atol=1e-6)
    np.testing.assert_allclose(row[[10, 55]], 2.5, atol=1e-6)


def test_a_realsense_stream_knows_its_lens_and_stamps_frames_on_the_loops_clock(db3):
    with playing(db3) as stream:
        spec, before = stream.spec("front", "realsense:1"), time.monotonic()
        frame = next(stream.live())
    assert (spec.depth_scale, spec.intrinsics.fx, spec.intrinsics.model) == (SCALE, FOCAL, "brown_conrady")
    assert spec.intrinsics.distortion[0] == pytest.approx(0.01) and before <= frame.time <= time.monotonic()


def test_a_damaged_realsense_file_is_named(db3, tmp_path):
    (tmp_path / "half.BAG").write_bytes(db3.read_bytes()[:300])
    with pytest.raises(SourceError, match=r"half\.BAG cannot be read as a RealSense recording"):
        open_source(tmp_path / "half.BAG")


def test_a_realsense_is_chosen_by_its_serial_number():
    assert (choose_serial("", ["1"]), choose_serial("2", ["1", "2"])) == ("1", "2")
    for wanted in "", "3":
        with pytest.raises(CameraError, match="Choose one of: realsense:1, realsense:2"):
            choose_serial(wanted, ["1", "2"])


@pytest.mark.parametrize(
    ("device", "message"),
    [("realsense:000", "No RealSense camera"), ("webcam:97", "no webcam 97"), ("webcam:clip.mp4", "is not valid")],
)
def test_a_camera_that_is_not_there_is_named(device, message):
    with pytest.raises((CameraError, UsageError), match=message):
        open_device(device, "front", (640, 480), with_depth=True)


def test_a_webcam_gives_rgb_and_one_that_stops_is_a_fault(tmp_path):
    """Through OpenCV's capture, on a file: this machine has no video device."""
    path = make_video(tmp_path / "clip.mp4", [np.full((48, 64, 3), (200, 0, 0), np.uint8)] * 3).path
    assert next(captured(cv2.VideoCapture(str(path)))).rgb[0, 0].argmax() == 0
    with (
        closing(LiveCamera("webcam:0", captured(cv2.VideoCapture(str(path))), 30)) as camera,
        pytest.raises(CameraError, match="webcam:0 was unplugged"),
    ):
        while camera.newest():
            time.sleep(0.01)


def test_playback_keeps_time_from_one_episode_to_the_next_and_ends_with_the_last(tmp_path):
    clock, video = FakeClock(), make_video(tmp_path / "clip.mp4", greys(3))
    clock.time = 100.0
    frames = played([video, video], clock.now, lambda seconds: clock.sleep_until(clock.now() + seconds))
    seen = [(round(frame.rgb.mean() / 8), frame.time, clock.now()) for frame in frames]
    np.testing.assert_allclose(seen, [(n % 3, 99.95 + n / 10, max(100, 99.95 + n / 10)) for n in range(6)])
    assert all(exposed <= delivered for _, exposed, delivered in seen) and clock.now() == pytest.approx(100.55)


@pytest.mark.parametrize("dark_frames", [5, 1000])
def test_a_camera_may_begin_dark_but_not_stay_so(dark_frames, monkeypatch):
    def frames():
        for number in range(1000):
            time.sleep(0.005)
            yield Frame(np.full((48, 64, 3), 0 if number < dark_frames else 100 + number % 2), time=time.monotonic())

    monkeypatch.setattr("ocr_rt.cameras.live._SETTLING", 0.5)
    with closing(LiveCamera("webcam:0", frames(), 30)) as camera:
        camera.alarm = lambda: None
        if dark_frames == 5:
            assert camera.newest().rgb.min() >= 100
        else:
            with pytest.raises(CameraError, match="only black"):
                camera.newest()
