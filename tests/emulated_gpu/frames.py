"""A program for the emulated GPU: a plan's frames through the TensorRT back end, beside the CPU's answers."""

import ctypes
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import ocr_rt
from ocr_rt.engines.cuda import Gpu, GpuBuffer
from ocr_rt.engines.select import open_backend
from ocr_rt.errors import SetupError
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, Observation, RobotState

plan, frames = sys.argv[1], np.load(sys.argv[2])
driver, state = ctypes.CDLL("libcuda.so.1"), RobotState(Pose.from_vector([0.4, 0, 0.3, 1, 0, 0, 0]), 0.08, False)


def counts():
    names = "allocations", "uploads", "launches", "downloads", "waits"
    return {name: driver.emulated_take_count(name.encode()) for name in names}


def goal(pipeline, rgb):
    return pipeline.act(Observation({"front": Frame(rgb)}, state)).points[-1].base_from_tool


def refusal_of_a_wait_in_a_capture():
    gpu = Gpu()
    try:
        gpu.capture(GpuBuffer.zeros(gpu, (1,), np.uint8).download)
    except SetupError as error:
        return str(error)


gpu, cpu = ocr_rt.load(plan, exact=True), ocr_rt.load(plan, "openvino", exact=True)
report = {"backend": gpu.backend.name, "second": open_backend().name, "frames": []}
with ThreadPoolExecutor(1) as other_thread:
    for rgb in frames:
        counts()
        distance = other_thread.submit(goal, gpu, rgb).result().distance(goal(cpu, rgb))
        ours, expected = gpu.trace().labels["front"], cpu.trace().labels["front"]
        differing = float((ours != expected).sum() / np.count_nonzero(expected))
        report["frames"].append({"counts": counts(), "distance": distance, "differing": differing})
print(json.dumps(report | {"refusal": refusal_of_a_wait_in_a_capture()}))
