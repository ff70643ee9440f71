"""Each task is what it claims to be."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from support import true_labels

from ocr_rt.control.environment import DEMONSTRATION, EVALUATION
from ocr_rt.control.loop import Loop
from ocr_rt.geometry import Pose
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import FRANKA_HAND
from ocr_rt.rig.kinematics import base_from_flange
from ocr_rt.sim.expert import Expert
from ocr_rt.sim.world import World

NAMES = "bin", "rubbish", "apple0", "apple1"


def play(world, pilot, seconds=20):
    Loop({}, world.robot, world, 10).run(pilot, lambda tick: None, seconds)


def follow(world, script):
    play(world, Expert(world, [(point, 0) for point in script]))


def layout(world):
    return np.array([world.data.joint(name).qpos for name in NAMES])


def test_objects_fall_anywhere_on_30_by_40_cm_at_any_yaw(world):
    random, layouts = np.random.default_rng(0), []
    for _ in range(1500):
        world.task.lay_out(world.data, random)
        layouts.append(layout(world))
    layouts = np.array(layouts)
    assert (np.ptp(layouts[..., :2], axis=0) >= [0.295, 0.40]).all()
    assert (np.ptp(2 * np.arctan2(layouts[..., 6], layouts[..., 3]), axis=0) > 6.2).all()


def test_the_rubbish_and_the_bin_are_small_and_nothing_is_welded(world):
    model, mesh = world.model, world.model.mesh("paper")
    assert pdist(model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]).max() <= 0.05
    walls = (model.geom_bodyid == model.body("bin").id) & (model.geom_type == mujoco.mjtGeom.mjGEOM_BOX)
    assert 2 * np.linalg.norm(model.geom_pos[walls, :2], axis=1).max() <= 0.15
    assert model.eq_type.tolist() == [mujoco.mjtEq.mjEQ_JOINT]  # the two fingers' gear


def test_a_layout_repeats_and_evaluation_never_gets_a_demonstrated_one(world):
    seen = []
    for stream in DEMONSTRATION, DEMONSTRATION, EVALUATION:
        world.reset(stream, 3, 5)
        seen.append(layout(world))
    assert np.array_equal(seen[0], seen[1]) and not np.allclose(seen[0], seen[2], atol=0.01)


@pytest.mark.parametrize("episode", range(5))
def test_the_expert_succeeds(world, episode):
    world.reset(EVALUATION, 0, episode)
    assert not world.task.succeeded(world.model, world.data)
    play(world, Expert(world))
    assert world.score()


def test_rubbish_that_is_still_held_in_the_bin_is_no_success(world):
    world.reset(EVALUATION, 0, 0)
    script = world.task.script(world.data)
    above = script[-1].base_from_tool
    inside = Pose(above.position - [0, 0, 0.09], above.quaternion)
    follow(world, [*script[:-1], Waypoint(above, True), Waypoint(inside, True)])
    offset = world.data.body("rubbish").xipos - world.data.body("bin").xpos
    assert np.hypot(*offset[:2]) < 0.05 and offset[2] < 0.066
    assert not world.score()


def test_a_grasp_beside_the_rubbish_lifts_nothing(world):
    world.reset(EVALUATION, 0, 0)
    for point in (script := world.task.script(world.data))[:3]:
        point.base_from_tool.position[0] += 0.06
    follow(world, script)
    assert world.data.body("rubbish").xipos[2] < 0.03 and not world.score()


def test_disturb_moves_the_rubbish_ten_centimetres(world):
    world.reset(EVALUATION, 0, 0, disturb=True)
    before = layout(world)
    world.sleep_until(1.0)
    np.testing.assert_allclose(np.linalg.norm((layout(world) - before)[:, :2], axis=1), [0, 0.1, 0, 0], atol=0.005)


def test_only_the_red_cup_lifted_is_a_success_and_the_other_takes_any_colour():
    world, colours = World("pick-up-cup", ()), set()
    for episode, name in enumerate(["cup", "other", "cup"]):
        world.reset(EVALUATION, 0, episode)
        colours.add(tuple(world.model.geom_rgba[world.model.body("other").geomadr[0]]))
        script = world.task.script(world.data)
        for point in script:
            point.base_from_tool.position[:2] = world.data.body(name).xpos[:2]
        follow(world, script)
        assert world.score() == (name == "cup") and world.data.body(name).xpos[2] > 0.05
    assert len(colours) == 3


@pytest.mark.parametrize("fruit", ["apple", "eggplant", "pineapple"])
def test_only_the_fruit_that_was_named_counts_among_ten_things(fruit):
    world = World("fruit-in-pot", ())
    world.reset(EVALUATION, 0, 0, instruction=f"{fruit.title()} in green pot")
    play(world, Expert(world))
    assert world.score() and (world.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).sum() == 10
    world.task.instruction = next(each for each in world.task.instructions if not each.startswith(fruit))
    assert not world.score()


def test_the_frankas_kinematics_are_mujocos(world):
    for joints in np.random.default_rng(0).uniform(-2, 2, (5, 7)):
        world.data.qpos[:7] = joints
        ours, expected = base_from_flange(joints) * Pose.from_vector(FRANKA_HAND), world.robot.state().base_from_tool
        assert ours.distance(expected) < 1e-6 and ours.angle(expected) < 1e-5


def test_a_stopped_arm_stays_where_it_is(world):
    world.reset(EVALUATION, 0, 0)
    play(world, lambda _: Waypoints((world.task.script(world.data)[0],), False), seconds=0.3)
    stopped = world.robot.state().base_from_tool
    world.sleep_until(2.0)
    assert stopped.distance(world.robot.state().base_from_tool) < 0.003


def test_frames_carry_noise_and_their_depth_agrees_with_the_calibration(world):
    world.reset(EVALUATION, 0, 0)
    first, second, camera = world.camera.newest(), world.camera.newest(), world.camera.spec
    assert 3 < np.std(first.rgb.astype(int) - second.rgb) < 4
    lens = camera.intrinsics
    y, x = np.nonzero(true_labels(world) == 1)
    rays = np.column_stack([(x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy, np.ones(len(x))])
    base_from_camera = Pose.from_vector(camera.mount_from_camera)
    points = base_from_camera.rotation.apply(rays * first.depth[y, x, None]) + base_from_camera.position
    assert np.linalg.norm(points - world.data.body("rubbish").xpos, axis=1).max() < 0.026
