"""`python -m bench.points`: a point-cloud plan against the stock stack, from pixels and depth to an action."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from typing import Annotated
from unittest.mock import patch

import cv2
import numpy as np
import torch
from typer import Option

from ocr_rt import cli
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.export.models.heads import diffusion
from ocr_rt.export.models.policy import PolicyNetwork
from ocr_rt.export.onnx_export import unchecked_onnx
from ocr_rt.observation import Observation, placed
from ocr_rt.perception.cloud import POINTS
from ocr_rt.perception.image import IMAGENET
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan, read_plan
from ocr_rt.sim.expert import demonstrate
from ocr_rt.sim.world import World
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

from .gpu.networks import KEYFRAMES
from .simulated import task_of
from .table import table

STOCK_STEPS = 10  # of DDIM, as Diffusion Policy and DP3 run on a robot


class StockStack:
    """The plan's segmenter on OpenVINO, a cloud by OpenCV and NumPy, and the same transformer, with untrained weights,
    on OpenVINO for each step. Both networks are in bf16 where the processor has it."""

    def __init__(self, plan: Plan, steps: int) -> None:
        self._objects, self._steps, backend = len(plan.manifest.perception.objects), steps, open_backend("openvino")
        shapes = {
            "points": (self._objects, POINTS, 4),
            "state": (11,),
            "noise": (2, 9),
            "actions": (2, 9),
            "gripper_and_done": (1, 2),
        }
        data = {name: torch.rand(8, *shape) for name, shape in shapes.items()}
        policy = PolicyNetwork("diffusion", data, KEYFRAMES)
        for weights in policy.parameters():  # zeros would be folded away
            torch.nn.init.normal_(weights, std=0.02)
        with patch.object(diffusion, "SAMPLING_STEPS", 1):
            onnx = unchecked_onnx(policy, {name: data[name][:1] for name in policy.inputs}, ["actions", "logits"])
        if "bf16" in backend.precisions("student"):
            backend = backend.taking(Shortcuts(precisions={"student": "bf16", "a": "bf16"}))
        self._student, self._policy = backend.load(plan.files, "student"), backend.load({graph_file("a"): onnx}, "a")
        self._mean, self._std = (
            255 * np.array(each, np.float32)[:, None, None] for each in (IMAGENET.mean, IMAGENET.std)
        )

    def __call__(self, observation: Observation) -> None:
        (frame,), image = observation.frames.values(), self._student.inputs["image"]
        assert frame.depth is not None and frame.lens and frame.base_from_camera
        image.upload((cv2.dnn.blobFromImage(frame.rgb, size=image.host.shape[:1:-1]) - self._mean) / self._std)
        self._student.run()
        scores = [cv2.resize(each, frame.rgb.shape[1::-1]) for each in self._student.outputs["scores"].host]
        for index, cloud in enumerate(self._policy.inputs["points"].host[0], 1):
            mask = cv2.erode((scores[index] > scores[0]).view(np.uint8), np.ones((5, 5), np.uint8))
            if (pixels := cv2.findNonZero(mask)) is not None:
                pixels = pixels.reshape(-1, 2)[:: 1 + len(pixels) // 600]
                points = frame.base_from_camera.apply(frame.lens.lift(pixels, frame.depth[tuple(pixels.T[::-1])]))
                distances = np.full(len(points), np.inf)
                for row in cloud:
                    row[:3] = points[distances.argmax()]
                    distances = np.minimum(distances, np.square(points - row[:3]).sum(axis=1))
        for _ in range(self._steps):
            self._policy.run()


def points(
    engine: cli.Engine,
    episodes: Annotated[int, Option(min=1, help="Of the scripted expert, whose frames are used.")] = 4,
    as_json: cli.Json = False,
) -> None:
    """The stacks take turns, an episode at a time."""
    pipeline = Pipeline(plan := read_plan(engine))
    stacks: dict[str, Callable[[Observation], object]] = {
        "stock": StockStack(plan, STOCK_STEPS),
        "stock, with our steps": StockStack(plan, diffusion.SAMPLING_STEPS),
        "ocr-rt": pipeline.act,
    }
    times, (camera,) = {name: list[float]() for name in stacks}, plan.manifest.perception.cameras
    with closing(World(task_of(plan.manifest), with_depth=True)) as world:
        for episode in progress(range(episodes), "Timing", episodes):
            seen = [tick.observation for tick in demonstrate(world, 0, episode, "", 10, clumsy=False)]
            given = [
                Observation({camera: placed(o.frames["front"], world.camera.spec, o.state)}, o.state)
                for o in seen
                if o.state
            ]
            pipeline.reset()
            for name, stack in stacks.items():
                for observation in given:
                    began = time.perf_counter()
                    stack(observation)
                    times[name].append(1000 * (time.perf_counter() - began))
    rows = {name: {"mean ms": float(np.mean(ms)), "median ms": float(np.median(ms))} for name, ms in times.items()}
    print(json.dumps(rows, indent=2) if as_json else table(rows))


if __name__ == "__main__":
    main_of(points)
