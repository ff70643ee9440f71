"""Another lab's numbers are read as declared, and a plan with anything undeclared moves no arm."""

import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import make_lerobot, run, train

import ocr_rt
from ocr_rt.control.environment import DEMONSTRATION
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import PlanError, SourceError, UsageError
from ocr_rt.observation import Observation
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.conventions import Conventions

PLACED = ["robot=fr3", "tool=franka-hand", "gripper=100:0"]


@pytest.fixture(scope="module")
def truth(recording):
    return open_source(recording).episodes[0].columns()


def as_declared(state, joints, declared):
    """A recording's rows, as a lab with those conventions would hold them."""
    rotation, angle = Rotation.from_quat(state[:, 3:7]), 180 / np.pi if "angles=deg" in declared else 1
    forms = {
        "wxyz": lambda r: r.as_quat(scalar_first=True),
        "rotvec": lambda r: angle * r.as_rotvec(),
        "euler-ZYX": lambda r: angle * r.as_euler("ZYX"),
    }
    form = next((forms[name] for name in forms if f"rotation={name}" in declared), None)
    scale = 1000 if "units=mm" in declared else 1
    gripper = 100 - 100 * state[:, 8:9]
    later = [*range(1, len(state)), -1]
    if form is None:
        places = angle * joints
        goals = places[later] - places * ("actions=delta" in declared)
    else:
        places = np.hstack([scale * (state[:, :3] + [1, 0, 0.5]), form(rotation)])
        steps = np.hstack([places[later, :3] - places[:, :3], form(rotation[later] * rotation.inv())])
        goals = steps if "actions=delta" in declared else places[later]
    return np.hstack([places, gripper]), np.hstack([goals, gripper[later]])


@pytest.mark.parametrize(
    "declared",
    [
        "space=pose base=1,0,0.5 units=mm rotation=euler-ZYX angles=deg actions=absolute",
        "space=pose base=1,0,0.5 units=m rotation=rotvec angles=rad actions=delta",
        "space=pose base=1,0,0.5 units=m rotation=wxyz actions=delta",
        "space=joints angles=deg actions=delta",
    ],
)
def test_declared_numbers_come_back_as_the_simulators_poses(truth, declared):
    conventions, state = Conventions.parse(PLACED + declared.split(), {}), truth["observation.state"]
    rows = dict(
        zip(["observation.state", "action"], as_declared(state, truth["observation.joints"], declared), strict=True)
    )
    columns = conventions.convert(rows, 10)
    assert not conventions.undeclared and np.array_equal(columns["observation.state"][:, 8], state[:, 8])
    for found, expected in (columns["observation.state"], state), (columns["action"][:-1], state[1:]):
        np.testing.assert_allclose(found[:, :3], expected[:, :3], atol=2e-5)
        assert (Rotation.from_quat(found[:, 3:7]) * Rotation.from_quat(expected[:, 3:7]).inv()).magnitude().max() < 1e-4


def test_a_wrong_declaration_is_named(truth):
    for text, message in (
        ("unit=m", "is not known"),
        ("units=inches", "units is m or mm"),
        ("rotation=euler", "euler-xyz"),
    ):
        with pytest.raises(UsageError, match=message):
            Conventions.parse([text], {})
    declared = "space=pose base=0,0,0 rotation=wxyz actions=absolute"
    state, action = as_declared(truth["observation.state"], None, f"{declared} units=mm")
    with pytest.raises(SourceError, match="Are the units mm"):
        Conventions.parse([*PLACED, *declared.split(), "units=m"], {}).convert(
            {"observation.state": state, "action": action}, 10
        )


def test_a_set_trains_as_it_stands_but_moves_an_arm_only_once_all_is_declared(
    light_plan, recording, truth, world, tmp_path, capfd
):
    declared, footage = "space=joints angles=rad actions=absolute", open_source(recording).first
    episode = (
        list(footage.read(range(footage.frames))),
        *as_declared(truth["observation.state"], truth["observation.joints"], declared),
    )
    make_lerobot(tmp_path / "set", dict.fromkeys(range(3), episode), total=4)
    plan = shutil.copy(light_plan, tmp_path / "task.plan")
    train([tmp_path / "set"], plan, steps=150)
    said = capfd.readouterr().err
    still = float(said.partition("Standing still gives ")[2].split()[0].rstrip("."))
    assert read_plan(plan).manifest.policy.held_back_error < still and "episodes 3, which" in said
    with pytest.raises(PlanError, match=r"robot, tool, space.*gripper were not declared"):
        run(plan, robot="franka:127.0.0.1", yes=True)

    train([tmp_path / "set"], plan, declare=PLACED + declared.split(), steps=150)
    world.reset(DEMONSTRATION, 0, 0)
    answer = ocr_rt.load(plan).act(Observation({"front": world.camera.newest()}, world.robot.state()))
    path = [point.base_from_tool.position for point in answer.points[:8]]
    assert answer.period == 0.1 and np.abs(path - truth["observation.state"][1:9, :3]).max() < 0.03
