"""What a Jetson has, as far as a workstation can stand in: an Arm processor under qemu, and JetPack 6's Python.

These need micromamba, and Debian's g++-aarch64-linux-gnu and qemu-user. Nothing is timed.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pybind11

from ocr_rt.control.environment import EVALUATION
from ocr_rt.plan.archive import Plan, read_plan, write_archive
from ocr_rt.plan.clip import pack_clip, unpack_clip

from ..manual import ROOT
from . import Bench, Checks, Row, at_most, conda_python

_QEMU = (
    "qemu-aarch64",
    "-cpu",
    "cortex-a76",
    "-L",
    "/usr/aarch64-linux-gnu",
)  # a Raspberry Pi 5's; an Orin's is its heir
_UBUNTU = "pip==22.0.2", "setuptools==59.6.0", "wheel==0.37.1"  # as 22.04 has them
_LAYOUTS = 2


def checks(bench: Bench, plan: Path) -> Checks:
    folder = bench.folder.absolute()
    return {
        "aarch64": lambda: _on_arm(folder / "aarch64", plan.absolute()),
        "jetson-steps": lambda: _jetson_steps(folder / "steps", plan.absolute()),
        "demo-on-3.10": lambda: _demo(folder / "demo"),
    }


def _on_arm(folder: Path, plan: Path) -> list[Row]:
    python, vectorised = _arm_install(folder)
    write_archive(brief := folder / "brief.plan", _with_one_frame(read_plan(plan)))
    np.save(frames := folder / "frames.npy", _first_frames())

    def answers(interpreter: Path | str, *options: str) -> dict[str, Any]:
        _run(interpreter, ROOT / "bench/answers.py", brief, frames, output := folder / "answers.npz", *options)
        return dict(np.load(output))

    expected, rows = answers(sys.executable, "--exact"), list[Row]()
    for options, labels, millimetres in (["--exact"], 1e-3, 0.1), ([], 0.05, 3):
        found = answers(python, *options)
        differing = (found["labels"] != expected["labels"]).sum() / np.count_nonzero(expected["labels"])
        apart = 1000 * np.linalg.norm(found["positions"] - expected["positions"], axis=-1).max()
        rows.append(at_most(f"{found['how']}: share of labels unlike x86's", differing, labels))
        rows.append(at_most(f"{found['how']}: mm from x86's keyframes", apart, millimetres))
    missing = sorted(_built(folder / "x86", {}) - vectorised)
    return [*rows, (not missing, f"{len(vectorised)} loops vectorised; on x86 alone: {', '.join(missing) or 'none'}")]


def _arm_install(folder: Path) -> tuple[Path, set[str]]:
    """A program that runs as its Python would; and the vectorised loops."""
    prefix, site, python = (
        conda_python(folder / "python", "3.10", "linux-aarch64"),
        folder / "site",
        folder / "run-python",
    )
    if not site.exists():
        platforms = (f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 36))  # up to 22.04's C library
        needs = [each for each in metadata.requires("ocr-rt") or () if "extra ==" not in each]
        options = "--quiet", "--python-version=3.10", "--only-binary=:all:", "--no-compile", "--target", site
        _run(sys.executable, "-m", "pip", "install", *options, "--platform=manylinux2014_aarch64", *platforms, *needs)
    shutil.rmtree(package := site / "ocr_rt", ignore_errors=True)
    shutil.copytree(ROOT / "ocr_rt", package, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    words = "env", f"PYTHONPATH={site}", f"OCR_RT_CACHE={folder}/cache", *_QEMU, f"{prefix}/bin/python3.10"
    python.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    python.chmod(0o755)

    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++",
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": package,
        "Python_EXECUTABLE": python,
        "Python_INCLUDE_DIR": prefix / "include/python3.10",
    }
    return python, _built(folder / "build", settings)


def _built(build: Path, settings: Mapping[str, object]) -> set[str]:
    """By the project's own CMake. Returns FILE:LINE for each of the kernels' loops that the compiler vectorised."""
    shutil.rmtree(build, ignore_errors=True)
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS": f"-fopt-info-vec-optimized={build}/vectorised.txt",
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
        **settings,
    }
    _run("env", "OCR_RT_CUDA=0", "cmake", "-S", ROOT, "-B", build, *(f"-D{k}={v}" for k, v in settings.items()))
    _run("cmake", "--build", build)
    loops = re.findall(r"csrc/(\w+\.\w+):(\d+):.*loop vectorized", (build / "vectorised.txt").read_text())
    lines = {f"{name}:{line}": (ROOT / "csrc" / name).read_text().splitlines()[int(line) - 1] for name, line in loops}
    return {place for place, text in lines.items() if "OCR_SIMD" not in text}  # the compiler's own, over a sum's lanes


def _with_one_frame(plan: Plan) -> Plan:
    """To check its shortcuts on, since each takes qemu many seconds."""
    files = {name: plan.files[name] for name in plan.files if not name.startswith("clip/")}
    return Plan(plan.manifest, {**files, **pack_clip([unpack_clip(plan.files)[0][:1]])})


def _first_frames() -> np.ndarray:
    from ocr_rt.sim.world import World

    world, frames = World("rubbish-in-bin"), []
    for layout in range(_LAYOUTS):
        world.reset(EVALUATION, 0, layout)
        frames.append(world.camera.newest().rgb)
    world.close()
    return np.array(frames)


def _jetson_steps(folder: Path, plan: Path) -> list[Row]:
    """The manual's own lines, on this processor. JetPack's TensorRT is an empty stand-in, which cannot be used."""
    checkout, environment = _as_on_ubuntu(folder)
    shutil.copy(plan, checkout / "task.plan")
    (record := folder / "python/lib/python3.10/site-packages/tensorrt-10.3.0.dist-info").mkdir(exist_ok=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: tensorrt\nVersion: 10.3.0\n")
    section = (ROOT / "docs/deployment.md").read_text().partition("## On a Jetson")[2]
    steps = section.partition("```sh\n")[2].partition("```")[0]
    subprocess.run(["sh", "-ec", steps], cwd=checkout, env=environment, check=True)
    findings = json.loads(subprocess.check_output([checkout / ".venv/bin/ocr-rt", "doctor", "--json"], cwd=folder))
    wanted = "kernels", "OpenVINO", "extra tensorrt", "extra realsense"
    return [(each["ok"], f"{each['name']}: {each['detail']}") for each in findings if each["name"] in wanted]


def _demo(folder: Path) -> list[Row]:
    checkout, environment = _as_on_ubuntu(folder)
    result = subprocess.run(["make", "demo", "PYTHON=python3"], cwd=checkout, env=environment)
    return [(result.returncode == 0 and (checkout / "sam_liv.mp4").exists(), "make demo, on Python 3.10")]


def _as_on_ubuntu(folder: Path) -> tuple[Path, dict[str, str]]:
    """A fresh clone; and an environment whose python3 is 3.10, with that pip and setuptools, in new venvs too."""
    prefix = conda_python(folder / "python", "3.10")
    pip, ensurepip = (prefix / "bin/python3", "-m", "pip"), prefix / "lib/python3.10/ensurepip"
    _run(*pip, "install", "--quiet", *_UBUNTU)
    _run(*pip, "download", "--quiet", "--dest", ensurepip / "_bundled", *_UBUNTU)
    source = (ensurepip / "__init__.py").read_text()
    for name, version in (each.split("==") for each in _UBUNTU):
        source = re.sub(rf"(?m)^(_{name.upper()}_VERSION = ).*", rf'\1"{version}"', source)
    (ensurepip / "__init__.py").write_text(source)
    shutil.rmtree(checkout := folder / "checkout", ignore_errors=True)
    _run("git", "clone", "--quiet", ROOT, checkout)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return checkout, environment | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}


def _run(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, stdout=sys.stderr)
