"""The GPU path, as far as it goes with no GPU: its graphs, copies and refusals. `make gpu-check` does the rest."""

import shutil
import subprocess
import sys

import host_gpu
import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
from support import command, shortened, succeeds

import ocr_rt
from ocr_rt.commands.doctor import examine
from ocr_rt.control.environment import EVALUATION
from ocr_rt.engines import tensorrt, torch_operators
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.half import read_graph
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.engines.torch_graph import TorchGraph
from ocr_rt.errors import PlanError, SetupError
from ocr_rt.observation import Observation
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import read_plan
from ocr_rt.plan.build import built

no_gpu = pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine may have a GPU")


@pytest.fixture
def driver(monkeypatch):
    return host_gpu.install(monkeypatch)


@pytest.fixture(scope="module")
def brief(demo_plan):
    return shortened(read_plan(demo_plan), bursts=1, frames=2)


@pytest.mark.long
def test_a_frame_is_one_upload_one_graph_and_one_download_and_gives_the_cpus_answer(brief, driver, world):
    gpu, cpu = Pipeline(brief, "torch"), Pipeline(brief, "openvino", exact=True)
    for layout in 0, 1:
        world.reset(EVALUATION, 0, layout)
        observation = Observation({"front": world.camera.newest()}, world.robot.state())
        driver.calls.clear()
        ours, expected = (each.act(observation).points[-1].base_from_tool for each in (gpu, cpu))
        assert driver.calls == dict.fromkeys(
            ["cuMemcpyHtoDAsync", "cuGraphLaunch", "cuMemcpyDtoHAsync", "cuStreamSynchronize"], 1
        )
        assert ours.distance(expected) < 1e-4
    small = observation.frames["front"].rgb[::2, ::2]
    ours, expected = gpu.encode(small), cpu.encode(small)
    assert (ours.labels != expected.labels).mean() < 1e-4 and np.array_equal(ours.boxes, expected.boxes)


def test_build_refuses_an_engine_that_disagrees_with_fp32(light_plan, driver, monkeypatch):
    plan = shortened(read_plan(light_plan), bursts=2, frames=1)
    assert built(plan, "torch").manifest.engines[-1].device.startswith("Stand-in (sm_11, 1 SMs)")
    monkeypatch.setitem(torch_operators.OPERATORS, "Sigmoid", torch.tanh)  # only the policy has one
    with pytest.raises(
        PlanError, match=r"disagree with FP32.*mask agreement 1.000, fidelity 1.000, policy outputs off"
    ):
        built(plan, "torch")


UNUSABLE = {
    "cannot be loaded: libnvinfer": 'raise ImportError("libnvinfer.so.10: cannot open shared object file")',
    "cannot start": "def Runtime(logger): raise TypeError('factory function returned nullptr')",
    "cannot start on": "def Builder(logger): raise TypeError('factory function returned nullptr')",
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_a_tensorrt_that_cannot_be_used_is_named_and_passed_over(cause, driver, monkeypatch, tmp_path):
    usable = "__version__ = '10.3'\nclass Logger(int): WARNING = 2\nRuntime = Builder = str\n"
    (tmp_path / "tensorrt.py").write_text(usable + UNUSABLE[cause])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(tensorrt, "_library", tensorrt._library.__wrapped__)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    try:
        assert open_backend().name == "torch"
        finding = next(each for each in examine() if each.name == "TensorRT")
    finally:
        sys.modules.pop("tensorrt", None)
    assert not finding.ok and cause in finding.detail


def test_an_engine_of_another_gpu_version_or_precision_is_rebuilt_and_not_loaded(monkeypatch):
    monkeypatch.setattr(tensorrt, "build_engine", lambda *_: backend.device.encode() + _[-1].encode())
    backend, files = object.__new__(tensorrt.TensorRtBackend), {graph_file("student"): b"graph"}
    backend._trt = backend._logger = None
    for backend.device, precision in (
        ("Orin 10.3", "fp32"),
        ("Orin 11.0", "fp32"),
        ("H100 11.0", "fp32"),
        ("H100 11.0", "fp16"),
    ):
        backend.shortcuts = Shortcuts(precisions={"student": precision})
        files |= (new := backend.build(files, "student"))
        assert list(new.values()) == [f"{backend.device}{precision}".encode()]
    monkeypatch.delattr(tensorrt, "build_engine")
    assert backend.build(files | dict.fromkeys(new, b"stored"), "student") == dict.fromkeys(new, b"stored")


@pytest.mark.parametrize("graph", ["student", "describer", "policy", "sam_decoder", "dino", "sam_encoder"])
def test_the_torch_back_end_knows_each_graph_in_fp32_and_in_fp16(graph, demo_plan, detect_plan):
    """Against OpenVINO. In FP16, and for the largest, on tensors that have only shapes and types."""
    files = next(plan.files for plan in map(read_plan, (demo_plan, detect_plan)) if graph in plan.graphs)
    engine, random = open_backend("openvino").load(files, graph), np.random.default_rng(0)
    inputs = [torch.tensor(random.random(port.host.shape).astype(port.host.dtype)) for port in engine.inputs.values()]
    halved = read_graph(files[graph_file(graph)], graph, "fp16")
    onnx.checker.check_model(ir.to_proto(halved), full_check=True)
    results = TorchGraph(halved.graph, graph, "meta")(*(each.to("meta") for each in inputs))
    assert [(r.shape, r.dtype) for r in results] == [
        (port.host.shape, torch.float32) for port in engine.outputs.values()
    ]
    assert all(
        node.outputs[0].dtype == ir.DataType.FLOAT16 for node in halved.graph if node.op_type in ("Conv", "MatMul")
    )
    assert all(
        node.outputs[0].dtype == ir.DataType.FLOAT for node in halved.graph if node.op_type == "LayerNormalization"
    )
    if graph == "sam_encoder":
        return
    for port, values in zip(engine.inputs.values(), inputs, strict=True):
        port.upload(values.numpy())
    engine.run()
    results = TorchGraph(read_graph(files[graph_file(graph)], graph, "fp32").graph, graph, "cpu")(*inputs)
    for port, result in zip(engine.outputs.values(), results, strict=True):
        assert np.linalg.norm(result.numpy() - port.host) < 1e-3 * np.linalg.norm(port.host)


def test_a_graph_with_an_operator_that_torch_lacks_is_named():
    text = '<ir_version: 9, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = Tan(x) }'
    with pytest.raises(PlanError, match="lacks the policy's Tan"):
        TorchGraph(ir.from_onnx_text(text).graph, "policy", "cpu")


@no_gpu
@pytest.mark.parametrize("backend", ["tensorrt", "torch"])
def test_with_no_gpu_a_gpu_back_end_says_so(light_plan, backend):
    with pytest.raises(SetupError, match=r"No NVIDIA GPU.*--backend openvino"):
        ocr_rt.load(light_plan, backend=backend)


@no_gpu
def test_with_no_gpu_the_gpu_check_fails():
    result = subprocess.run(command(module="bench.gpu"), capture_output=True, text=True)
    assert result.returncode == 1 and "no NVIDIA GPU" in result.stderr and "pass" not in result.stdout
    assert "--only" in succeeds("--help", module="bench.gpu").stdout


def test_on_arm_a_package_that_pip_cannot_bring_is_not_advised_as_an_extra(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(SetupError, match="comes with JetPack"):
        tensorrt._library.__wrapped__()
    assert "pip install" not in next(each.detail for each in examine() if each.name == "extra tensorrt")
