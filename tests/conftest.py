"""The tests make their own inputs in the simulator, and describe slots with clip-rn50: LIV's weights are not needed."""

import os
from contextlib import closing

import pytest
from hypothesis import settings
from support import succeeds

from ocr_rt.commands.record import record
from ocr_rt.export.teaching.teach import teach  # loads torch before any World: see ocr_rt.sim
from ocr_rt.sim.expert import point_at_objects
from ocr_rt.sim.world import DEMONSTRATION, World

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["OCR_RT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def world():
    with closing(World("rubbish-in-bin", with_depth=True)) as world:
        yield world


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording") / "two demos é"
    record(folder, "rubbish-in-bin", "front", None, episodes=2, seed=0)
    return folder


@pytest.fixture(scope="session")
def objects():
    """Boxes around the rubbish and the bin in the recording's first frame."""
    with closing(World("rubbish-in-bin")) as world:
        world.reset(DEMONSTRATION, 0, 0)
        return point_at_objects(world)


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    succeeds("demo", "--dir", folder, "--episodes", 1, "--report", folder / "report.json")
    return folder


@pytest.fixture(scope="session")
def demo_plan(demo_folder):
    return demo_folder / "sam_liv.plan"


@pytest.fixture(scope="session")
def detect_plan(tmp_path_factory, recording, objects):
    path = tmp_path_factory.mktemp("detect") / "detect.plan"
    teach([recording], path, objects, locator="detect", what="clip-rn50")
    return path
