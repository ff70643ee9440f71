"""Timings on the GPU, each beside its stock rival."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from segment_anything import SamAutomaticMaskGenerator
from torch import Tensor
from torchvision.transforms.v2 import functional as T

from ocr_rt.engines.backend import Backend
from ocr_rt.geometry import Pose
from ocr_rt.observation import Frame, RobotState
from ocr_rt.perception.colour import colours
from ocr_rt.perception.detect import Detect
from ocr_rt.perception.image import IMAGENET, Image
from ocr_rt.perception.references import References
from ocr_rt.plan.program import Program
from ocr_rt.policy.decoding import decode

from ..checks import Row, at_least, at_most
from ..kernel_cases import cases, discs
from ..stock_kernels import stock_crop, stock_kernels, stock_looks, stock_paint, stock_where
from .kernels import on_device
from .networks import (
    CARTESIAN,
    DETECT_GRAPHS,
    HEIGHT,
    LOOP_GRAPHS,
    OBJECTS,
    WIDTH,
    at,
    form,
    frames,
    plan,
    policy_spec,
    random_sam,
)

DEVICE = "cuda"
_STATE = RobotState(Pose.from_vector([0.4, 0, 0.3, 1, 0, 0, 0]), 0.08, False)
_H100_MS = {"student": {"median": 0.5, "p99": 0.8}, "describer": {"median": 1.8, "p99": 2.5}}
_POLICY = policy_spec("none")
_IN_A_ROW = 50  # launches, so that the wait for the last is a small part of each


def milliseconds(work: Callable[[np.ndarray], object], count: int, warm: int = 5) -> np.ndarray:
    """Each from a frame in host memory until the GPU is idle."""
    laps = []
    for number in range(warm + count):
        began = time.perf_counter()
        work(frames()[number % len(frames())])
        torch.cuda.synchronize()
        laps.append(time.perf_counter() - began)
    return 1000 * np.array(laps[warm:])


class Stock(torch.nn.Module):
    """The same networks, in half precision and channels last as ours are, with torchvision's operations between."""

    def __init__(self, appearance: str) -> None:
        super().__init__()
        self._describes = appearance == "describer"
        self.student, self.describer = (
            copy.deepcopy(form(graph).model).half().to(memory_format=torch.channels_last)
            for graph in ("student", "describer")
        )
        self.policy = copy.deepcopy(form("policy", appearance).model)

    def forward(self, rgb: Tensor, state: Tensor) -> Tensor:
        small = T.resize(rgb.permute(2, 0, 1)[None] / 255, [HEIGHT // 2, WIDTH // 2], antialias=False)
        scores, features = self.student(T.normalize(small, list(IMAGENET.mean), list(IMAGENET.std)).half())
        labels = stock_paint(scores, HEIGHT, WIDTH)
        where = stock_where(labels)[None, None]
        if self._describes:
            vectors = self.describer(stock_crop(rgb, labels).half().contiguous(memory_format=torch.channels_last))
            places, flags = self.policy(vectors.float()[None, None], where, state[None])
        else:
            looks = stock_looks(features.float(), labels)[None, None]
            places, flags = self.policy(where, state[None], looks, torch.zeros_like(looks))
        return torch.cat([places.flatten(), flags.flatten()])


def _action(outputs: Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]], rgb: np.ndarray) -> None:
    """What `Pipeline.act` does around the networks."""
    decode(outputs(rgb, CARTESIAN.encode_state(_STATE)), _STATE, _POLICY, CARTESIAN)


@torch.no_grad()
def latency(backends: Sequence[Backend], appearance: str) -> Iterator[Row]:
    def ours(program: Program, rgb: np.ndarray, state: np.ndarray) -> dict[str, np.ndarray]:
        program.run("action", {"camera": Frame(rgb)}, {"state": state, "first_looks": np.zeros(())})
        return program.results

    def theirs(model: Callable[..., Tensor], rgb: np.ndarray, state: np.ndarray) -> dict[str, np.ndarray]:
        result = model(torch.from_numpy(rgb).to(DEVICE), torch.from_numpy(state).float().to(DEVICE)).cpu().numpy()
        return {"places": result[:-2].reshape(-1, 9), "flags": result[None, -2:]}

    best = np.inf
    for backend in backends:
        program = Program(plan(LOOP_GRAPHS, appearance), at(backend, "fp16"), describes=appearance == "describer")
        laps = milliseconds(partial(_action, partial(ours, program)), 2000)
        best = min(best, np.median(laps))
        for (name, limit), figure in zip(_H100_MS[appearance].items(), np.percentile(laps, [50, 99]), strict=True):
            label = f"{backend.name}, pixels to action, {name} ms"
            yield at_most(label, figure, limit) if "H100" in backend.device else (True, f"{label} {figure:.3g}")
    torch.backends.cudnn.benchmark = True
    for mode in "default", "reduce-overhead":
        stock = np.median(
            milliseconds(partial(_action, partial(theirs, torch.compile(Stock(appearance).to(DEVICE), mode=mode))), 300)
        )
        label = f"torch.compile, {mode}: {stock:.3g} ms; gain"
        yield at_least(label, stock / best, 2) if mode == "default" else (True, f"{label} {stock / best:.3g}")


@torch.no_grad()
def detect(backends: Sequence[Backend]) -> Iterator[Row]:
    """With random weights both find nothing much, so this times the networks and little of what follows them."""
    stock = np.median(milliseconds(SamAutomaticMaskGenerator(random_sam().to(DEVICE)).generate, 3, warm=1))
    features = np.random.default_rng(0).normal(0, 384**-0.5, (OBJECTS, 1, 384)).astype(np.float32)
    hues = colours(frames()[0], discs(OBJECTS, HEIGHT, WIDTH).view(bool))[:, None]
    files = {**plan(DETECT_GRAPHS).files, **References(features, hues, features[:, 0], np.ones(OBJECTS, bool)).pack()}
    for backend in backends:
        locator = Detect.load(files, image := Image(at(backend, "fp16"), HEIGHT, WIDTH))
        ours = np.median(milliseconds(partial(image.labelled, locate=locator.locate), 10, warm=2))
        yield at_least(f"{backend.name}: {ours:.0f} ms, and stock automatic SAM {stock:.0f} ms; gain", stock / ours, 10)


@torch.no_grad()
def kernel_times(gpu: Backend) -> Iterator[Row]:
    """A call's time includes its launch. Its share of the bandwidth does not, since it runs in a CUDA graph."""

    def each_of_many(call: Callable[[], object], times: int = _IN_A_ROW) -> float:
        return float(np.median(milliseconds(lambda _: [call() for _ in range(times)][-1], 5, warm=2))) / times

    source = torch.zeros(1 << 27, dtype=torch.uint8, device=DEVICE)
    bytes_a_ms = 2 * source.numel() / each_of_many(partial(torch.empty_like(source).copy_, source), 5)
    for name, case in cases(HEIGHT, WIDTH).items():
        buffers = on_device(gpu, case)
        ours = each_of_many(call := partial(case.kernel, *(buffer.device for buffer in buffers), stream=gpu.stream))
        bare = each_of_many(gpu.record(lambda call=call: [call() for _ in range(_IN_A_ROW)][-1]), 1) / _IN_A_ROW  # type: ignore[misc]
        share = sum(array.nbytes for array in (*case.inputs, case.outputs[0])) / bare / bytes_a_ms
        label = f"{name}: {1000 * ours:.1f} us, {share:.1%} of a copy's bandwidth"
        if (plain := stock_kernels(HEIGHT, WIDTH).get(name)) is None:
            yield True, f"{label}; torch has no such operation"
            continue
        tensors = [torch.from_numpy(array).to(DEVICE) for array in case.inputs]
        stock = min(each_of_many(partial(rival, *tensors), 10) for rival in (plain, torch.compile(plain)))
        yield at_least(f"{label}; the best of torch and torch.compile {1000 * stock:.1f} us; gain", stock / ours, 2)
