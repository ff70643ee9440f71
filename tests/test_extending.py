"""A camera, a robot or a describer is added in one file."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from support import make_video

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


def test_a_new_file_among_the_devices_is_a_new_kind_of_camera(tmp_path, monkeypatch):
    assert devices.kind_of("grey:77") == "file"
    (tmp_path / "grey.py").write_text(CAMERA)
    monkeypatch.setattr(devices, "__path__", [*devices.__path__, str(tmp_path)])
    with closing(devices.open_device("grey:77", "front", (8, 6), with_depth=False)[0]) as camera:
        np.testing.assert_array_equal(camera.newest().rgb, np.full((6, 8, 3), 77))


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
