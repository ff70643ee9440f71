"""The tests make their own inputs in the simulator, and describe slots with clip-rn50: LIV's weights are not needed."""

import os

# Each of xdist's workers keeps to its share of the cores, before any library counts them.
if "PYTEST_XDIST_WORKER" in os.environ:
    _cores, _workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, _cores[int(os.environ["PYTEST_XDIST_WORKER"][2:]) :: _workers] or _cores)

from contextlib import closing
from unittest.mock import patch

import lab_arm
import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from support import LAB_ARM, light_describer, lighten, record, succeeds, teach, train

from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.episodes.source import open_source
from ocr_rt.sim.expert import point_at_objects
from ocr_rt.sim.world import World

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def made_once(tmp_path_factory, worker_id):
    """Makes a file or a folder that the workers share, as they do one new cache."""
    shared = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent
    os.environ["OCR_RT_CACHE"] = str(shared / "cache")

    def once(name, make):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                make(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return once


@pytest.fixture(scope="session")
def host(worker_id):
    """A loopback address of this worker's own, since libfranka's ports are fixed."""
    return f"127.0.0.{10 + (0 if worker_id == 'master' else int(worker_id[2:]))}"


@pytest.fixture
def world():
    with closing(World("rubbish-in-bin", with_depth=True)) as world:
        yield world


@pytest.fixture(scope="session")
def recording(made_once):
    return made_once("two demos é", lambda folder: record(folder, episodes=2))


@pytest.fixture(scope="session")
def films(made_once):
    return made_once("films", lambda folder: record(folder, task="human-rubbish-in-bin", episodes=2))


@pytest.fixture(scope="session")
def objects():
    """Boxes around the rubbish and the bin in the recording's first frame."""
    with closing(World("rubbish-in-bin")) as world:
        world.reset(DEMONSTRATION, 0, 0)
        return point_at_objects(world)


@pytest.fixture(scope="session")
def demo_folder(made_once):
    return made_once("demo", lambda at: succeeds("demo", "--dir", at, "--episodes", 1, "--report", at / "report.json"))


@pytest.fixture(scope="session")
def demo_plan(demo_folder):
    return demo_folder / "sam_liv.plan"


@pytest.fixture(scope="session")
def light_plan(made_once):
    """For tests of what lies around the networks: the demo's student, with a describer of one layer."""
    return made_once("light.plan", lighten)


@pytest.fixture(scope="session")
def detect_plan(made_once, recording, objects):
    """The real SAM and DINOv2, with the light describer."""

    def make(path):
        with patch("ocr_rt.export.teaching.teach.describer_graph", light_describer):
            teach([recording], path, objects, locator="detect", what="clip-rn50")

    return made_once("detect.plan", make)


@pytest.fixture(scope="session")
def picture(made_once, recording):
    """The recording's first frame, which is what the lab's arm sees too."""
    path = made_once("picture.npy", lambda path: np.save(path, next(open_source(recording).first.read([0]))))
    os.environ[lab_arm.PICTURE] = str(path)
    return np.load(path)


@pytest.fixture(scope="session")
def lab_demos(made_once, picture):
    return made_once("lab demos", lambda folder: record(folder, robot=LAB_ARM, episodes=4))


@pytest.fixture(scope="session")
def lab_plan(made_once, lab_demos):
    """Acts in the lab's own numbers, and reads no appearance."""
    return made_once(
        "lab.plan", lambda path: train([lab_demos], lighten(path, rig=None), "mlp", appearance="none", steps=200)
    )
