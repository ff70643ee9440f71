"""Damaged files, ordinary but awkward ones, and the network."""

import json
import re
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support import command, greys, iou, make_lerobot, pose

from ocr_rt.calibration import captures, lens_files
from ocr_rt.commands.encode import encode
from ocr_rt.episodes.record3d import write_r3d
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import SourceError
from ocr_rt.export.hands.grasp_file import write_grasps
from ocr_rt.observation import Frame
from ocr_rt.plan.archive import Plan, read_plan, write_archive
from ocr_rt.rig.file import write_rig


@pytest.mark.parametrize("count", [60, pytest.param(3000, marks=pytest.mark.long)])
def test_no_damaged_file_crashes_hangs_or_writes_anything(light_plan, films, world, tmp_path, count):
    (folder := tmp_path / "a/b").mkdir(parents=True)
    write_archive(folder / "small.plan", Plan(read_plan(light_plan).manifest, {"graphs/a.onnx": b"weights"}))
    write_rig(folder / "rig.ini", world.rig)
    lens_files.write_lens(folder, world.camera.spec)
    captures.write_poses(folder, {folder / name: pose(0.4, 0, 0.3) for name in ("rig.ini", "small.plan")})
    shutil.copy(films / "episode_000.r3d.hand.csv", folder / "hand.csv")
    write_grasps(folder / "grasps.txt", [3, 9], "")
    depth, lens = np.random.default_rng(0).random((12, 16), np.float32), world.camera.spec.intrinsics
    write_r3d(folder / "take.r3d", [Frame(greys(1)[0], depth, 0, lens, pose(x, 0, 1)) for x in (0, 1)], 10, "")
    make_lerobot(folder / "set", {0: (greys(3), np.zeros((3, 2)), np.zeros((3, 2)))}, total=1)
    before, program = set(tmp_path.rglob("*")), Path(__file__).with_name("fuzzing.py")
    result = subprocess.run(
        [sys.executable, program, folder, "0", str(count)], capture_output=True, text=True, cwd=folder
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert json.loads(result.stdout) == {}, result.stdout
    assert {path.name for path in set(tmp_path.rglob("*")) - before} == {"spare.plan", "spare.r3d", "low_dim_obs.pkl"}


def masks(source, plan, folder):
    encode(source, plan, folder)
    return [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.glob("masks/*"))]


def test_a_phones_video_with_a_turn_uneven_frames_and_odd_sides_gives_the_same_masks(light_plan, recording, tmp_path):
    rgb = next(open_source(recording).first.read([0]))
    (folder := tmp_path / "ça va").mkdir()
    cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA))[1].tofile(folder / "1.PNG")
    cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[1].tofile(folder / "2.JPEG")
    (folder / "Thumbs.db").touch()
    with av.open(str(path := tmp_path / "IMG 0001.MOV"), "w") as container:
        stream = container.add_stream(
            "libx264", rate=30, width=363, height=483, pix_fmt="yuv444p", time_base=Fraction(1, 600)
        )
        stream.set_display_rotation(-90)
        for ticks in 0, 20, 100:
            frame = av.VideoFrame.from_ndarray(np.rot90(cv2.resize(rgb, (483, 363))).copy(), "rgb24")
            frame.pts, frame.time_base = ticks, Fraction(1, 600)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    (plain, grey), turned = masks(folder, light_plan, tmp_path / "a"), masks(path, light_plan, tmp_path / "b")
    assert grey.shape == plain.shape and [each.shape for each in turned] == [(363, 483)] * 3
    assert iou(cv2.resize(turned[2], (640, 480), interpolation=cv2.INTER_NEAREST_EXACT) == 2, plain == 2) > 0.9
    np.testing.assert_allclose([each.time for each in open_source(path).first.frames_at(range(3))], [0, 1 / 30, 1 / 6])


def test_a_picture_past_the_limit_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), np.zeros((8, 5000), np.uint8))
    with pytest.raises(SourceError, match="limit is 4096"):
        open_source(tmp_path)


QUICK = "run --engine {plan} --rate 0.2 --view-file a.rrd", "doctor"
SLOW = (
    "demo --episodes 1",
    "record -o new --episodes 1",
    "teach {films} -o a.plan --what clip-rn50 --detector owl-vit --labels 2 --steps 2 --object a=paper\\ ball "
    "--fix a=280,200,360,280@0",
    "encode {recording} --engine {plan} -o out --every 20",
    "train {recording} --engine {plan} --steps 2",
    "build --engine {plan}",
    "calibrate int8 {recording} --engine {plan} --frames 1",
    "view {recording} --engine {plan} --view-file a.rrd",
    "info {plan}",
)


@pytest.mark.parametrize("line", [*QUICK, *(pytest.param(each, marks=pytest.mark.long) for each in SLOW)])
def test_with_its_models_cached_a_command_contacts_nothing_beyond_loopback(
    light_plan, recording, films, tmp_path, line
):
    """strace sees native libraries too. A proxy or a resolver on loopback would count as well."""
    plan, trace = shutil.copy(light_plan, tmp_path / "task.plan"), tmp_path / "trace"
    words = [
        word.replace("\\", "").format(plan=plan, recording=recording, films=films)
        for word in re.split(r"(?<!\\) ", line)
    ]
    tracing = (
        "strace",
        "--follow-forks",
        "--seccomp-bpf",
        "--trace=connect,sendto,sendmsg,sendmmsg",
        f"--output={trace}",
    )
    result = subprocess.run([*tracing, *command(*words)], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "exited with 0" in trace.read_text() and "AF_INET" not in trace.read_text()
