"""A camera, a robot, a describer, an environment, an action space or a policy head is added in one file."""

import importlib
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import LAB_ARM, lighten, make_video, run, train

from ocr_rt.cameras import devices
from ocr_rt.engines.graphs import graph_file
from ocr_rt.episodes.source import open_source
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, read_plan

CAMERA = """
import itertools
import numpy as np
from ocr_rt.cameras.live import LiveCamera
from ocr_rt.observation import Frame
from ocr_rt.rig import CameraSpec

def open_camera(which, name, width, height, with_depth):
    frames = (Frame(np.full((height, width, 3), int(which), np.uint8)) for _ in itertools.count())
    return LiveCamera(name, frames, 30), CameraSpec(name=name, device=f"grey:{which}", width=width, height=height)
"""

# An arm that is a vector, behind no Gymnasium.
ENVIRONMENT = """
import numpy as np
from ocr_rt.control.environment import Environment, Scene
from ocr_rt.observation import Frame
from ocr_rt.policy.columns import VectorNames
from ocr_rt.rig import UNLIMITED, CameraSpec

class Bench(Environment):
    vectors = VectorNames(state=("a", "b", "c"), action=("a", "b", "c"))
    limits = UNLIMITED

    def __init__(self, picture):
        super().__init__({"front": self}, (CameraSpec(name="front", device="still", width=640, height=480),))
        self.robot, self.picture = self, picture

    def begin(self, episode):
        self.joints = np.zeros(3)
        return Scene(seconds=1)

    def verdict(self): return bool(self.joints[0] > 20)
    def newest(self): return Frame(self.picture, time=self.clock.now())
    def start(self, recover=False): pass
    def state(self, at=None): return self.joints
    def command(self, target, lifetime): self.joints = target
    def stop(self): pass

def open_environment(stack, options, plan):
    return Bench(np.load(options.which))
"""

ACTION_SPACE = """
import numpy as np
from ocr_rt.policy.action_spaces import native

class Space(native.Space):
    def decode(self, actions, closed, done, period):
        whole_degrees = np.column_stack([actions[:, :2].round(), actions[:, 2:]])
        return super().decode(whole_degrees, closed, done, period)
"""

POLICY_HEAD = """
import torch
from ocr_rt.export.models.head import RegressionHead

class PolicyHead(RegressionHead):
    def __init__(self, sizes):
        super().__init__(sizes.token + sizes.context, sizes)

    def pool(self, tokens, context):
        return torch.cat([tokens.mean(dim=1), context], dim=1)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a lab's own module on Python's path."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        importlib.invalidate_caches()

    yield write
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_a_file_of_ones_own_is_a_new_kind_of_camera(install):
    assert devices.kind_of("grey:77") == "file"
    install("ocr_rt_camera_grey", CAMERA)
    with closing(devices.open_device("grey:77", "front", (8, 6), with_depth=False)[0]) as camera:
        np.testing.assert_array_equal(camera.newest().rgb, np.full((6, 8, 3), 77))


def test_a_file_of_ones_own_is_a_new_kind_of_environment(install, lab_plan, picture, tmp_path):
    install("ocr_rt_environment_bench", ENVIRONMENT)
    np.save(tmp_path / "view.npy", picture)
    report = run(lab_plan, robot=f"bench:{tmp_path / 'view.npy'}")
    assert (report["successes"], report["clock"]) == (1, "wall")


def test_files_of_ones_own_are_a_new_action_space_and_policy_head(install, lab_demos, picture, tmp_path):
    install("ocr_rt_action_space_whole", ACTION_SPACE)
    install("ocr_rt_policy_head_mean", POLICY_HEAD)
    plan = lighten(tmp_path / "task.plan", rig=None)
    train([lab_demos], plan, "mean", actions="whole", appearance="none", steps=200)
    assert run(plan, robot=LAB_ARM)["successes"] == 1
    pipeline = Pipeline(read_plan(plan))
    actions = pipeline.infer({"observation.images.front": picture, "observation.state": [0, 0, 0]})["actions"]
    assert pipeline.manifest.policy.kind == "mean" and not (actions[:8, :2] % 1).any()


def test_the_example_drives_a_robot_of_its_own_and_stops_it(light_plan, recording, tmp_path):
    video = make_video(tmp_path / "a.mp4", list(open_source(recording).first.read([0])) * 15)
    words = sys.executable, Path(__file__).parents[1] / "examples/own_robot.py", light_plan, video.path
    last = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
    assert last.startswith("stopped at") and float(last.split()[-1]) < 0.3


def test_a_describer_need_not_be_a_resnet(light_plan, recording):
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 18]> mean (float[3, 3, 224, 224] images) => (float[3, 3] vectors) {
            pooled = GlobalAveragePool(images)
            vectors = Flatten(pooled)
        }"""
    )
    plan, rgb = read_plan(light_plan), next(open_source(recording).first.read([0]))
    files = {name: plan.files[name] for name in plan.files if "policy" not in name}
    files[graph_file("describer")] = model.SerializeToString()
    slots = Pipeline(Plan(plan.manifest.model_copy(update={"policy": None, "engines": ()}), files)).encode(rgb)
    scale = plan.manifest.perception.what_normalisation
    np.testing.assert_allclose(slots.scene, (rgb.mean(axis=(0, 1)) / 255 - scale.mean) / scale.std, atol=0.02)
