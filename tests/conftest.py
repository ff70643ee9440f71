"""The tests make their own inputs in the simulator, and describe slots with clip-rn50: LIV's weights are not needed."""

import os

# Each of xdist's workers keeps to its share of the cores, before any library counts them.
if "PYTEST_XDIST_WORKER" in os.environ:
    _cores, _workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, _cores[int(os.environ["PYTEST_XDIST_WORKER"][2:]) :: _workers] or _cores)

from contextlib import closing

import pytest
from filelock import FileLock
from hypothesis import settings
from support import lighten, succeeds

from ocr_rt.commands.record import record
from ocr_rt.export.teaching.teach import teach  # loads torch before any World: see ocr_rt.sim
from ocr_rt.sim.expert import point_at_objects
from ocr_rt.sim.world import DEMONSTRATION, World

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
    return made_once("detect.plan", lambda path: teach([recording], path, objects, locator="detect", what="clip-rn50"))
