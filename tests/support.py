"""What several test files use."""

import json
import os
import platform
import pty
import re
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from onnx.numpy_helper import from_array

from ocr_rt import environments
from ocr_rt.commands import run as running
from ocr_rt.control.environment import RunOptions
from ocr_rt.control.loop import Loop
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.episodes.video import COLOUR, Video, write_video
from ocr_rt.export.demo import shipped_weights
from ocr_rt.export.models.describer import find_describer, load_describer
from ocr_rt.export.teaching import teach as teaching
from ocr_rt.export.training import train as training
from ocr_rt.export.training.options import TrainOptions
from ocr_rt.geometry import Pose
from ocr_rt.plan.archive import Plan, read_plan, write_archive
from ocr_rt.plan.clip import pack_clip, unpack_clip
from ocr_rt.plan.manifest import EngineSpec
from ocr_rt.sim.expert import Expert
from ocr_rt.terminal.operator import QUIET, READING, at_terminal

LAB_ARM = "gym:lab_arm:LabArm-v0"


def record(folder, cameras=(), robot="sim", **options):
    environments.record(folder, RunOptions(robot, cameras, **options))


def teach(paths, output, objects, **options):
    teaching.teach(paths, output, teaching.TeachOptions(objects, **options))


def train(paths, plan, head=None, **options):
    training.train(paths, plan, TrainOptions(head, **options))


def run(plan, cameras=(), **options):
    """Returns the report."""
    outputs = {name: options.pop(name) for name in ("video", "log", "view", "view_file") if name in options}
    with TemporaryDirectory() as folder:
        report = options.pop("report", Path(folder) / "report.json")
        running.run(plan, RunOptions(cameras=cameras, **options), running.Outputs(report, **outputs))
        return json.loads(report.read_text())


class FakeClock:
    name = "fake"
    time = 0.0

    def now(self):
        return self.time

    def sleep_until(self, deadline):
        self.time = max(self.time, deadline)


def pose(x, y, z):
    return Pose.from_vector([x, y, z, 1, 0, 0, 0])


def make_video(path, frames, fps=10):
    with write_video(path, fps, COLOUR) as writer:
        for frame in frames:
            writer.add(frame)
    return Video.open(path)


def greys(count, height=48, width=64):
    """Frame i has the grey level 8 i."""
    return [np.full((height, width, 3), 8 * index, np.uint8) for index in range(count)]


def make_lerobot(folder, episodes, total):
    """A v2.1 data set. `episodes` has the frames, states and actions of those that are there."""
    name = "chunk-{episode_chunk:03d}/episode_{episode_index:06d}"
    features = {"observation.images.top": {"dtype": "video"}}
    paths = {"data_path": f"data/{name}.parquet", "video_path": f"videos/{{video_key}}/{name}.mp4"}
    info = {"codebase_version": "v2.1", "fps": 10, "chunks_size": 1000, "total_episodes": total, "features": features}
    for part in "meta", "data/chunk-000":
        (folder / part).mkdir(parents=True)
    (folder / "meta/info.json").write_text(json.dumps(info | paths))
    length = len(next(iter(episodes.values()))[1])
    rows = (json.dumps({"episode_index": index, "tasks": ["tidy up"], "length": length}) for index in range(total))
    (folder / "meta/episodes.jsonl").write_text("\n".join(rows))
    for index, (frames, states, actions) in episodes.items():
        place = {"episode_chunk": 0, "episode_index": index, "video_key": next(iter(features))}
        make_video(folder / paths["video_path"].format(**place), frames)
        columns = {"observation.state": states.tolist(), "action": actions.tolist(), "episode_index": [index] * length}
        pq.write_table(pa.table(columns), folder / paths["data_path"].format(**place))


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def true_labels(world):
    """The simulator's own masks, for scoring: 1 for the rubbish and 2 for the bin."""
    return world.camera.true_labels(["rubbish", "bin"])


def command(*arguments, module="ocr_rt"):
    return [sys.executable, "-m", module, *map(str, arguments)]


def succeeds(*arguments, module="ocr_rt"):
    result = subprocess.run(command(*arguments, module=module), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def build_in_tensorrt(onnx, name, precision="fp32"):
    """tensorrt-rtx builds engines with no GPU. It cannot run them."""
    if platform.machine() != "x86_64":
        pytest.skip("tensorrt-rtx exists only for x86-64")
    import tensorrt_rtx

    from ocr_rt.engines.tensorrt import build_engine

    return build_engine(tensorrt_rtx, tensorrt_rtx.Logger(tensorrt_rtx.Logger.ERROR), onnx, name, precision)


class Terminal:
    """A command on a terminal of its own, with a person at it."""

    def __init__(self, *arguments):
        self._ours, theirs = pty.openpty()
        self._process = subprocess.Popen(
            command(*arguments), stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
        )
        self._last_key_time = 0
        self._unread = ""
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._ours)

    def expect(self, pattern):
        while not (found := re.search(pattern, self._unread, re.DOTALL)):
            assert self._read(), f"no {pattern!r} in: {self._unread}"
        self._unread = self._unread[found.end() :]

    def press(self, keys):
        os.write(self._ours, keys.encode())
        self._last_key_time = time.monotonic()

    def answer(self, pattern, keys):
        """Having read the question."""
        self.expect(pattern)
        time.sleep(max(READING, self._last_key_time + QUIET - time.monotonic()) + 0.15)
        self.press(keys)

    def finish(self, status):
        while self._read():
            pass
        assert self._process.wait(10) == status, self._unread
        return self._unread

    def _read(self):
        try:
            text = (
                os.read(self._ours, 4096).decode(errors="ignore") if select.select([self._ours], [], [], 60)[0] else ""
            )
        except OSError:  # it has ended
            return ""
        self._unread += text
        return text


@contextmanager
def listening():
    """An operator in this process; with the keyboard's end of the terminal, and the program's."""
    keyboard, terminal = pty.openpty()
    with os.fdopen(terminal) as stdin, patch("sys.stdin", stdin), at_terminal() as operator:
        yield operator, keyboard, terminal
    os.close(keyboard)


def light_describer(*_):
    """One convolution, for two objects."""
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 18]> light (float[3, 3, 224, 224] images) => (float[3, 1024] vectors) {
            a = Conv <strides = [32, 32], pads = [0, 0, 0, 0], dilations = [1, 1], group = 1> (images, filters)
            b = Relu(a)
            c = Reshape(b, shape)
            vectors = MatMul(c, mixing)
        }"""
    )
    weights = {"filters": (4, 3, 32, 32), "mixing": (196, 1024)}
    arrays = {name: random.normal(0, 0.003, shape).astype(np.float32) for name, shape in weights.items()}
    model.graph.initializer.extend(from_array(a, name) for name, a in (arrays | {"shape": np.array([3, 196])}).items())
    return {graph_file("describer"): model.SerializeToString()}


def lighten(path, task="rubbish-in-bin", **changes):
    """Writes the demo's shipped plan, with the light describer and so nothing to check."""
    plan, device = read_plan(shipped_weights(task)), open_backend("openvino").device
    unchecked = EngineSpec(backend="openvino", device=device, shortcuts=Shortcuts(), mask_agreement=1, fidelity=1)
    perception = plan.manifest.perception.model_copy(update={"id": "light"})
    policy = plan.manifest.policy.model_copy(update={"perception_id": "light"})
    manifest = plan.manifest.model_copy(update={"engines": (unchecked,), "perception": perception, "policy": policy})
    write_archive(path, Plan(manifest.model_copy(update=changes), {**plan.files, **light_describer()}))
    return path


def shortened(plan, bursts, frames):
    """The plan as on a new machine, with a clip that is quick to check."""
    files = {name: plan.files[name] for name in plan.files if not name.startswith("clip/")}
    clip = pack_clip([burst[:frames] for burst in unpack_clip(plan.files)[::2][:bursts]])
    return Plan(plan.manifest.model_copy(update={"engines": ()}), {**files, **clip})


def film(world, stream, episode):
    """Each frame of a demonstration, with its true labels."""
    world.reset(stream, 0, episode)
    frames = []

    def keep(tick):
        frames.append((tick.observation.frames["front"], true_labels(world)))

    Loop(world.cameras, world.robot, world, 10).run(Expert(world), keep, 20)
    return frames


def clip_vectors(rgb, masks):
    """What timm's CLIP gives for the frame and for each mask's pixels, with torch's own preprocessing."""
    images = torch.tensor(np.array([rgb, *(rgb * mask[..., None] for mask in masks)])).permute(0, 3, 1, 2) / 255
    mean, std = torch.tensor([[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]])
    resized = torch.nn.functional.interpolate(images, (224, 224), mode="bilinear")
    with torch.no_grad():
        return _clip()((resized - mean[:, None, None]) / std[:, None, None]).numpy()


@cache
def _clip():
    return load_describer(find_describer("clip-rn50"))


def assert_true_statistics(folder):
    """Those of meta/stats.json, beside NumPy's over all the rows and pixels that are stored."""
    stored = json.loads((folder / "meta/stats.json").read_text())
    features = json.loads((folder / "meta/info.json").read_text())["features"]
    assert stored.keys() == features.keys()
    table = pa.concat_tables(map(pq.read_table, folder.glob("data/*/*.parquet")))
    for key, figures in stored.items():
        assert figures["count"] == [len(table)]
        if key in table.column_names:
            values = np.reshape(table[key].to_pylist(), (len(table), -1))
            for name in "min", "max", "mean", "std":
                np.testing.assert_allclose(figures[name], getattr(values, name)(axis=0), atol=1e-9)
        else:
            videos = map(Video.open, folder.glob(f"videos/{key}/*/*.mp4"))
            pixels = np.reshape([rgb for each in videos for rgb in each.read(range(each.frames))], (-1, 3, 1, 1)) / 255
            np.testing.assert_allclose([figures["mean"], figures["std"]], [pixels.mean(0), pixels.std(0)], atol=0.02)
    # LeRobot loads the episodes' rows as one table.
    assert len({tuple(pq.read_schema(path).names) for path in folder.glob("meta/episodes/*/*.parquet")}) == 1
