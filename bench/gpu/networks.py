"""The real architectures with seeded random weights, and each back end's results against torch's FP32 on the CPU."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import timm
import torch
from segment_anything import sam_model_registry
from segment_anything.modeling import Sam
from transformers import Dinov2Config, Dinov2Model

from ocr_rt import _kernels
from ocr_rt.engines.backend import Backend
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.export import pretrained_graphs
from ocr_rt.export.models.action_scale import ActionForm
from ocr_rt.export.models.cue_reader import CuedPolicy, CueReader
from ocr_rt.export.models.policy import PolicyNetwork
from ocr_rt.export.models.student import Student, StudentGraph
from ocr_rt.export.onnx_export import Form, unchecked_onnx
from ocr_rt.observation import Frame
from ocr_rt.perception.image import IMAGENET, resize_input
from ocr_rt.perception.slots import LOOK, WHERE
from ocr_rt.perception.spec import PerceptionSpec
from ocr_rt.plan.archive import Plan
from ocr_rt.plan.manifest import Manifest
from ocr_rt.plan.program import Program
from ocr_rt.policy.action_space import open_action_space
from ocr_rt.policy.columns import POSE_NAMES
from ocr_rt.policy.spec import ACTIONS_OUTPUT, GRIPPER_AND_DONE_OUTPUT, ActionSpaceSpec, PolicySpec
from ocr_rt.rig import FRANKA_HAND, UNLIMITED, Rig

from ..checks import Row, at_most
from ..kernel_cases import discs
from ..stock_kernels import stock_crop, stock_looks, stock_where

HEIGHT, WIDTH, OBJECTS = 480, 640, 3
LOOP_GRAPHS, DETECT_GRAPHS = ("student", "describer", "policy"), ("sam_encoder", "sam_decoder", "dino")
CARTESIAN = open_action_space(ActionSpaceSpec(kind="cartesian", names=POSE_NAMES), rate_hz=10)
KEYFRAMES = ActionForm(is_keyframes=True, origin=CARTESIAN.origin())
_TOLERANCE = {"fp32": 2e-3, "fp16": 2e-2}  # relative


def random_sam() -> Sam:
    torch.manual_seed(0)
    sam = sam_model_registry["vit_b"]().eval()
    torch.nn.init.ones_(sam.mask_decoder.iou_prediction_head.layers[-1].bias)  # so that its masks are looked at
    return sam


def random_policy(objects: int, appearance: str) -> Form:
    """Its time is a trained one's. With the student's looks, it reads one cue."""
    what = {"vectors": (1, objects + 1, 1024)} if appearance == "describer" else {"cues": (1,)}
    shapes = what | {"where": (1, objects, WHERE), "state": (11,), "actions": (2, 9), "gripper_and_done": (1, 2)}
    shapes |= dict.fromkeys(["looks", "first_looks"], (1, objects, LOOK))
    data = {name: torch.rand(8, *shape) for name, shape in shapes.items()}
    network = PolicyNetwork("attention", data, KEYFRAMES)
    cue = CueReader(torch.eye(1, objects), torch.randn(1, LOOK) / LOOK, torch.zeros(1))
    model = network if appearance == "describer" else CuedPolicy(network, cue)
    return Form(
        model.eval(), {name: data[name][:1] for name in model.inputs}, [ACTIONS_OUTPUT, GRIPPER_AND_DONE_OUTPUT]
    )


def policy_spec(appearance: str, perception_id: str = "") -> PolicySpec:
    return PolicySpec(
        kind="attention",
        perception_id=perception_id,
        actions="keyframes",
        action_space=CARTESIAN.spec,
        rate_hz=10,
        episodes=1,
        held_back_error=None,
        appearance=appearance,  # type: ignore[arg-type]
    )


@cache
def form(graph: str, appearance: str = "describer") -> Form:
    torch.manual_seed(0)
    if graph == "student":
        student, image = Student(OBJECTS, pretrained=False), torch.randn(1, 3, HEIGHT // 2, WIDTH // 2)
        torch.nn.init.normal_(student.edges.weight, 0, 2)  # so that it claims some pixels
        return Form(StudentGraph(student).eval(), {"image": image}, StudentGraph.OUTPUTS)
    if graph == "policy":
        return random_policy(OBJECTS, appearance)
    if graph == "describer":
        model = timm.create_model("resnet50_clip")
        for norm in (each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)):
            norm.weight.data.clamp_(min=0.2)  # with residual branches at full strength, it would amplify any rounding
        return pretrained_graphs.describer_form(model.eval(), OBJECTS)
    if graph == "dino":
        config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
        return pretrained_graphs.dino_form(Dinov2Model(config).eval(), HEIGHT, WIDTH)
    return pretrained_graphs.sam_form(graph, random_sam(), HEIGHT, WIDTH)


@cache
def frames() -> list[np.ndarray]:
    """Discs on a noisy ground, a little further on in each."""
    random = np.random.default_rng(0)
    scene = 60 + np.einsum("nhw,nc->hwc", discs(6, HEIGHT, WIDTH), random.uniform(0, 90, (6, 3)))
    return [
        (np.roll(scene, 9 * n, 1) + random.normal(0, 3, scene.shape)).clip(0, 255).astype(np.uint8) for n in range(8)
    ]


@cache
def plan(graphs: tuple[str, ...] = LOOP_GRAPHS, appearance: str = "describer") -> Plan:
    names = tuple(map(str, range(OBJECTS)))
    perception = PerceptionSpec(
        id="",
        objects=names,
        locator="distilled",
        what="random",
        has_looks=True,
        what_normalisation=IMAGENET,
        cameras=("camera",),
        width=WIDTH,
        height=HEIGHT,
    )
    rig = Rig(robot="fr3", flange_from_tool=FRANKA_HAND, limits=UNLIMITED)
    manifest = Manifest(perception=perception, policy=policy_spec(appearance), rig=rig)
    return Plan(manifest, {graph_file(graph): unchecked_onnx(*form(graph, appearance)) for graph in graphs})


def at(backend: Backend, precision: str) -> Backend:
    graphs = (graph for graph in LOOP_GRAPHS + DETECT_GRAPHS if precision in backend.precisions(graph))
    return backend.taking(Shortcuts(precisions=dict.fromkeys(graphs, precision)))


@torch.no_grad()
def against_fp32(backend: Backend) -> Iterator[Row]:
    for precision, tolerance in _TOLERANCE.items():
        yield from _program(at(backend, precision), f"{backend.name} at {precision}", tolerance)
    half = at(backend, "fp16")
    for graph in DETECT_GRAPHS:
        engine, (model, inputs, outputs) = half.load(plan(DETECT_GRAPHS).files, graph), form(graph)
        for name, values in inputs.items():
            engine.inputs[name].upload(values.numpy())
        engine.run()
        expected = results if isinstance(results := model(*inputs.values()), tuple) else [results]
        error = max(_error(engine.outputs[name].download(), each) for name, each in zip(outputs, expected, strict=True))
        yield at_most(f"{backend.name}, {graph}: error", error, _TOLERANCE[half.shortcuts.precision(graph)])


def _program(backend: Backend, label: str, tolerance: float) -> Iterator[Row]:
    """Through the CUDA graph, on frames other than the one that it was captured with. Each stage is compared on the
    device's own inputs to it."""
    program, state, errors = Program(plan(), backend), np.linspace(0, 1, 11, dtype=np.float32), []
    for rgb in frames()[:2]:
        program.run("action", {"camera": Frame(rgb)}, {"state": state})
        places = program.results[ACTIONS_OUTPUT].copy()
        program.run("slots", {"camera": Frame(rgb)})
        found, labels = program.views["camera"].slots(), np.empty((HEIGHT, WIDTH), np.uint8)
        scores, features = form("student").model(torch.from_numpy(resize_input(rgb, HEIGHT // 2, WIDTH // 2)))
        _kernels.paint_labels(scores.numpy(), labels, rgb)
        seen = torch.from_numpy(found.labels)
        vectors = form("describer").model(stock_crop(torch.from_numpy(rgb), seen))
        given = (torch.from_numpy(each) for each in (found.vectors[None, None], found.where[None, None], state[None]))
        wrong = (found.labels != labels).sum() / max(1, np.count_nonzero(labels))
        pairs = (
            (found.where, stock_where(seen)),
            (found.looks, stock_looks(features, seen)),
            (found.vectors, vectors),
            (places, form("policy").model(*given)[0][0]),
        )
        errors.append([wrong, *(_error(np.asarray(ours), theirs) for ours, theirs in pairs)])
    limits = {
        "labels": 2.5 * tolerance,
        "where": _TOLERANCE["fp32"],
        "looks": tolerance,
        "vectors": tolerance,
        "waypoints": _TOLERANCE["fp32"],
    }
    for (name, limit), error in zip(limits.items(), np.max(errors, axis=0), strict=True):
        yield at_most(f"{label}, {name}: error", error, limit)


def _error(actual: np.ndarray, expected: torch.Tensor) -> float:
    return float(np.linalg.norm(actual - expected.numpy()) / max(float(expected.norm()), 1e-9))
