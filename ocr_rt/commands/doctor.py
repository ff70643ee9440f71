"""`ocr-rt doctor`: what this machine has, and how to get what it lacks. It contacts a robot only when given one."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

from ocr_rt.errors import OcrError, SetupError, install_command, needs_extra

_MODELS = {
    "jasonyma/LIV": "the default describer",
    "timm/resnet50_clip.openai": "--what clip-rn50, and objects by name",
    "facebook/sam-vit-base": "teach",
    "facebook/sam2.1-hiera-tiny": "teach",
    "facebook/dinov2-small": "teach",
    "timm/resnet18.a1_in1k": "teach",
    "IDEA-Research/grounding-dino-tiny": "objects by name",
    "google/owlvit-base-patch32": "--detector owl-vit",
}


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str  # what was found; or what is wrong, and its fix

    def __str__(self) -> str:
        return f"{'ok' if self.ok else '--'}  {self.name}: {self.detail}"


def examine(robot: str | None = None) -> Iterator[Finding]:
    checks: dict[str, Callable[[], str]] = {
        "kernels": _kernels,
        "OpenVINO": partial(_backend, "openvino"),
        "GPU": _gpu,
        "CUDA kernels": _cuda_kernels,
        "TensorRT": partial(_backend, "tensorrt"),
        "RealSense": _realsense,
        "real-time kernel": _real_time,
        **({"robot": partial(_robot, robot)} if robot else {}),
        **{f"extra {name}": partial(_extra, name) for name in _extras()},
        **{f"model {name}": partial(_model, name, use) for name, use in _MODELS.items()},
    }
    for name, check in checks.items():
        try:
            yield Finding(name, True, check())
        except OcrError as error:
            yield Finding(name, False, str(error))
        except (ImportError, OSError, RuntimeError) as error:
            yield Finding(name, False, f"{error}. Install ocr-rt again, with `make install` in its checkout.")


def _kernels() -> str:
    from ocr_rt import _kernels

    return f"built; the int16 describer has {', '.join(_kernels.INSTRUCTION_SETS) or 'no instructions here'}"


def _cuda_kernels() -> str:
    from ocr_rt import _kernels

    if not _kernels.HAS_CUDA:
        raise SetupError("Not built. For a GPU, put CUDA's nvcc on the PATH and install ocr-rt again.")
    return "built"


def _backend(name: str) -> str:
    from ocr_rt.engines.select import open_backend

    return open_backend(name).device


def _gpu() -> str:
    from ocr_rt.engines.cuda import Gpu

    return Gpu().name


def _realsense() -> str:
    from ocr_rt.cameras.devices.realsense import choose_serial, connected

    return ", ".join(f"realsense:{each}" for each in connected()) or choose_serial("", [])


def _real_time() -> str:
    from ocr_rt.robots.franka.refusals import require_real_time_here

    require_real_time_here()
    return "PREEMPT_RT, with real-time priority"


def _robot(robot: str) -> str:
    from ocr_rt.robots.franka.client import Franka
    from ocr_rt.robots.franka.refusals import require_host

    with closing(Franka(require_host(robot), None)) as franka:
        return f"answers, with its tool at {franka.state().base_from_tool.position.round(3).tolist()}"


def _extras() -> list[str]:
    return [name for name in metadata.metadata("ocr-rt").get_all("Provides-Extra", []) if name != "dev"]


def _extra(name: str) -> str:
    wanted = (
        re.split(r"[^\w.-]", each)[0] for each in metadata.requires("ocr-rt") or () if f'extra == "{name}"' in each
    )
    try:
        return ", ".join(f"{each} {metadata.version(each)}" for each in wanted if each != "ocr-rt")
    except metadata.PackageNotFoundError as error:
        raise SetupError(f"{error.name} is missing. {install_command(name, error.name)}") from error


def _model(repository: str, use: str) -> str:
    with needs_extra("teach"):
        from huggingface_hub.constants import HF_HUB_CACHE
    folder = Path(HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}" / "snapshots"
    if not any(path.suffix in (".safetensors", ".pt") and path.exists() for path in folder.glob("*/*")):
        raise SetupError(
            f"Not cached. It is for {use}, and is downloaded on first use, or by: hf download {repository}"
        )
    return "cached"
