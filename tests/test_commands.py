"""The commands and the Python API as users call them, on the demo's plan."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from support import clip_vectors, command, greys, iou, lighten, make_video, pose, run, succeeds, true_labels

import ocr_rt
from ocr_rt.commands.demo import demo as run_demo
from ocr_rt.control.environment import EVALUATION, RunOptions
from ocr_rt.episodes.source import open_source
from ocr_rt.episodes.video import Video
from ocr_rt.errors import PlanError, SourceError, UsageError
from ocr_rt.export import demo
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.instructions import instruction_index

REPORTED = {
    "backend",
    "precision",
    "what",
    "locator",
    "clock",
    "rate_hz",
    "frames",
    "missed_deadlines",
    "latency_ms",
}


@pytest.fixture(scope="module")
def pipeline(demo_plan):
    return ocr_rt.load(demo_plan, exact=True)


def test_the_demo_succeeds_and_leaves_a_plan_and_a_video(demo_folder):
    report = json.loads((demo_folder / "report.json").read_text())
    assert set(report) == REPORTED | {
        "shortcuts",
        "mean_ms",
        "images_described",
        "stages_ms",
        "dropped",
        "episodes",
        "successes",
        "success_interval",
    }
    assert (report["episodes"], report["successes"], report["clock"], report["what"]) == (
        1,
        1,
        "lock-step",
        "clip-rn50",
    )
    assert Video.open(demo_folder / "sam_liv.mp4").frames == report["frames"]
    assert demo.shipped_weights("rubbish-in-bin").stat().st_size <= 8_000_000


def test_the_demo_replaces_only_its_own_plan(tmp_path):
    lighten(tmp_path / "sam_liv.plan", made_by_demo=False)
    with pytest.raises(PlanError, match="replaces only its own"):
        run_demo(tmp_path, RunOptions(), from_scratch=False)


def test_run_follows_rubbish_that_is_moved_without_torch_or_writing_the_plan(demo_plan, tmp_path):
    before = demo_plan.stat().st_mtime_ns
    arguments = command("--engine", demo_plan, "--disturb", "--report", tmp_path / "r.json", module="ocr_rt.run")
    log = subprocess.run([sys.executable, "-X", "importtime", *arguments[1:]], capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "mujoco" in imported and not imported & {"torch", "ocr_rt.export", "openvino_telemetry.main"}
    assert json.loads((tmp_path / "r.json").read_text())["successes"] == 1
    assert demo_plan.stat().st_mtime_ns == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_with_its_summary(light_plan, stop):
    arguments = command("run", "--engine", light_plan, "--episodes", 999, "--rate", 0.1)
    heed = partial(signal.signal, stop, signal.SIG_DFL)  # a shell's background job inherits "ignore"
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        next(line for line in process.stderr if line.startswith("Episode 1"))
        process.send_signal(stop)
        rest = process.stderr.read()
    assert process.returncode == 128 + stop and "episodes succeeded" in rest and "Traceback" not in rest


def test_slots_are_the_objects_masks_and_clips_vectors_of_the_masked_frames(pipeline, world):
    world.reset(EVALUATION, 0, 1)
    rgb, truth = world.camera.newest().rgb, true_labels(world)
    slots = pipeline.encode(rgb)
    pipeline.encode(rgb[::-1])  # must not change the slots already given

    assert slots.names == ("rubbish", "bin") and slots.visible.all()
    for index, mask in enumerate(slots.masks):
        y, x = np.nonzero(mask)
        assert iou(mask, truth == index + 1) > 0.8
        assert slots.boxes[index].tolist() == [x.min(), y.min(), x.max() + 1, y.max() + 1]
        np.testing.assert_allclose(slots.centroids[index], [x.mean() + 0.5, y.mean() + 0.5], atol=1e-3)
    expected = clip_vectors(rgb, slots.masks)
    error = np.linalg.norm([slots.scene, *slots.what] - expected) / np.linalg.norm(expected)
    assert error < 1e-3


def test_another_resolution_works_and_other_frames_are_refused(pipeline, world):
    world.reset(EVALUATION, 0, 1)
    rgb = world.camera.newest().rgb
    small, large = pipeline.encode(rgb), pipeline.encode(cv2.resize(rgb, (1280, 960)))
    np.testing.assert_allclose(large.centroids / 2, small.centroids, atol=1)
    with pytest.raises(SourceError, match="640x360, and the plan was taught on 640x480"):
        pipeline.encode(rgb[:360])
    for frame in rgb / 255, rgb[..., 0], None:
        with pytest.raises(UsageError, match=r"uint8 array \(H, W, 3\)"):
            pipeline.encode(frame)


def test_act_aims_at_the_rubbish(pipeline, world):
    world.reset(EVALUATION, 0, 1)
    frames = {"front": world.camera.newest()}
    answer = pipeline.act(Observation(frames, world.robot.state()))
    assert np.linalg.norm(answer.points[-1].base_from_tool.position - world.data.body("rubbish").xipos) < 0.02
    assert [point.gripper_closed for point in answer.points] == [False, True] and not answer.done
    with pytest.raises(UsageError, match="robot's state"):
        pipeline.act(Observation(frames))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base_from_tool": Pose.from_vector([400, 0, 300, 1, 0, 0, 0])}, "millimetres"),
        ({"base_from_tool": Pose.from_vector([0.4, 0, 0.3, np.nan, 0, 0, 0])}, "not finite"),
        ({"base_from_tool": Pose.from_vector([0.4, 0, 0.3, 3.14, 0, 0, 0])}, "not a unit quaternion"),
        ({"gripper_width": 80}, "must be in metres"),
        ({"joints": np.full(7, 45.0)}, "must be in radians"),
    ],
)
def test_a_state_in_other_units_or_not_finite_is_refused(pipeline, change, message):
    state = replace(RobotState(pose(0.4, 0, 0.3), 0.08, False), **change)
    with pytest.raises(UsageError, match=message):
        pipeline.act(Observation({"front": Frame(greys(1, 480, 640)[0])}, state))


def test_two_threads_on_one_pipeline_each_get_their_own_frames_slots(demo_plan, recording):
    pipeline, frames = (
        ocr_rt.load(demo_plan),
        [next(e.first.read([0])) for e in open_source(recording).episodes.values()],
    )
    alone = [pipeline.encode(rgb).labels for rgb in frames]
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(pipeline.encode, frames * 4, timeout=60))
    np.testing.assert_array_equal([slots.labels for slots in together], alone * 4)


def test_encode_writes_masks_slots_an_overlay_and_a_report_for_each_episode(light_plan, recording, tmp_path):
    succeeds("encode", recording, "--engine", light_plan, "-o", tmp_path, "--every", 15)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["episode_000000", "episode_000001"]
    folder = tmp_path / "episode_000001"
    slots = np.load(folder / "slots.npz")
    shapes = {"frame": (3,), "scene": (3, 1024), "what": (3, 2, 1024), "boxes": (3, 2, 4), "visible": (3, 2)}
    assert {name: slots[name].shape for name in slots} == shapes and slots["frame"].tolist() == [0, 15, 30]
    y, x = np.nonzero(cv2.imread(str(folder / "masks/000015.png"), cv2.IMREAD_UNCHANGED) == 2)
    assert slots["boxes"][1, 1].tolist() == [x.min(), y.min(), x.max() + 1, y.max() + 1]
    assert Video.open(folder / "overlay.mp4").frames == json.loads((folder / "report.json").read_text())["frames"] == 3


def test_the_latency_benchmark_reports_each_stage(light_plan):
    report = json.loads(succeeds("--engine", light_plan, "--frames", 2, "--json", module="bench.latency").stdout)
    assert set(report) >= REPORTED and list(report["stages_ms"]) == ["locate", "policy"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --engine missing.plan", "missing.plan does not exist"),
        ("run --engine {plan} --camera {clip} --robot sim", "--robot sim needs --camera sim"),
        ("run --engine {plan} --camera {clip}", "the plan was taught on 640x480"),
        ("run --engine {plan} --camera sim:ceiling", "Choose one of: front"),
        ("run --engine {plan} --rate 0", "must be above 0"),
        ("run --engine {plan} --report {plan}", "would replace"),
        ("build --engine {plan} --backend openvino --precision int4", "Choose one of"),
        ("encode {clip} --engine {plan} -o {clip}", "not an empty folder"),
        ("run --engine {plan} --view-file {plan}", "must name a new file"),
    ],
)
def test_a_failure_is_a_message_and_not_a_traceback(light_plan, tmp_path, arguments, message):
    clip = make_video(tmp_path / "wide.mp4", greys(2, 36, 64)).path
    words = [word.format(plan=light_plan, clip=clip) for word in arguments.split()]
    result = subprocess.run(command(*words), capture_output=True, text=True)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr


def test_run_takes_the_instruction_as_typed_and_lists_them_for_any_other():
    manifest = read_plan(demo.shipped_weights("fruit-in-pot")).manifest
    assert (
        manifest.policy.instructions[instruction_index(manifest.policy, " Apple in  green pot.")]
        == "apple in green pot"
    )
    with pytest.raises(UsageError, match=r"not trained on 'pear in green pot'(?s:.*)eggplant in green pot"):
        run(demo.shipped_weights("fruit-in-pot"), instruction="pear in green pot")
