"""A Franka, through the real libfranka, against the served scene on loopback."""

import json
import os
import shutil
import socket
import struct
import subprocess
import threading
import time
from contextlib import closing, nullcontext
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support import Terminal, command, listening, pose, succeeds, train
from support import run as run_in_process

from bench.arm.server import serving, until
from ocr_rt.control.clock import WallClock
from ocr_rt.control.environment import RunOptions
from ocr_rt.control.loop import Finished, Loop
from ocr_rt.environments.franka.arm import ArmEnvironment
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import Hold, OcrError, RobotError, UsageError
from ocr_rt.observation import Frame
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.columns import states_of
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import COLLISION_MARGIN, FRANKA_HAND, Limits, Workspace
from ocr_rt.rig.file import read_rig, write_rig
from ocr_rt.robots.franka import refusals
from ocr_rt.robots.franka.arm import PYTHON_PRIORITY
from ocr_rt.robots.franka.client import Franka
from ocr_rt.robots.franka.setpoint import STIFFNESS, Tracking
from ocr_rt.sim.protocol import RobotMode
from ocr_rt.terminal.operator import ENTER, GO

DEFAULTS = Limits(workspace=Workspace(low=(0.2, -0.5, -0.2), high=(1.2, 0.5, 0.7)))


@pytest.fixture
def server(host):
    with serving(host) as server:
        yield server


@pytest.fixture
def franka(server, host):
    with closing(Franka(host, server.world.rig.model_copy(update={"limits": DEFAULTS}))) as franka:
        yield franka


def drive(franka, target, watch=lambda tick: None, closed=False, **options):
    way = Waypoints((Waypoint(target, closed),), True)
    return Loop({}, franka, WallClock(), 20, **options).run(lambda _: way, watch, 20)


def fails(*arguments):
    result = subprocess.run(command(*arguments), capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    return result.stderr


def test_the_demos_task_succeeds_over_the_protocol_and_its_flight_log_is_a_source(demo_plan, server, host, tmp_path):
    options = (
        "--robot",
        f"franka:{host}",
        "--rate",
        5,
        "--yes",
        "--log",
        tmp_path / "log",
        "--report",
        tmp_path / "r.json",
    )
    said = succeeds("run", "--engine", demo_plan, *options).stderr
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["successes"], report["clock"]) == (1, "wall"), said
    assert report["age_ms"]["p50"] > report["latency_ms"]["p50"] and "PEOPLE ARE NOT DETECTED" in said
    columns = [episode.columns() for episode in open_source(tmp_path / "log").episodes.values()]
    assert any(each["action"][:, -1].any() for each in columns)
    assert json.loads((tmp_path / "log/meta/stops.jsonl").read_text())["cause"] == "The episode ended."


def test_the_arm_keeps_to_the_speed_and_pushes_no_harder_than_the_force_when_blocked(franka, server):
    world, speeds, pushes = server.world, [], []
    world.data.qpos[9::7] += 2  # the objects are out of the way

    def measure(tick):
        import mujoco

        data, jacobian = mujoco.MjData(world.model), np.zeros((3, world.model.nv))
        data.qpos[:], state = world.data.qpos, tick.observation.state
        mujoco.mj_forward(world.model, data)
        mujoco.mj_jacSite(world.model, data, jacobian, None, world.model.site("tool").id)
        speeds.append(np.linalg.norm(jacobian[:, :7] @ state.joint_speeds))
        pushes.append(np.linalg.norm(np.linalg.lstsq(jacobian[:, :7].T, world.data.qfrc_applied[:7], rcond=None)[0]))

    with pytest.raises(Hold, match="blocked"):
        drive(franka, pose(0.45, 0, -0.15), measure)
    assert 0.5 * DEFAULTS.speed < max(speeds) <= DEFAULTS.speed  # the joints' friction takes a part of the pull
    assert 0.7 * DEFAULTS.force < np.median(pushes[-20:]) <= DEFAULTS.force


def test_after_a_stop_commands_are_ignored_and_a_reflex_waits_for_the_operator(franka, server):
    here = franka.state().base_from_tool
    franka.start()
    franka.stop()
    franka.command(Waypoint(pose(0.6, 0, 0.3), True), 5)
    time.sleep(0.3)
    assert franka.state().base_from_tool.distance(here) < 0.002 and not franka.state().gripper_closed

    server.protocol.mode = RobotMode.kReflex
    time.sleep(0.1)
    with pytest.raises(Hold, match="reflex"):
        franka.start()
    assert len(server.protocol.starts) == 1

    def operator(hold):
        server.protocol.mode = None

    assert drive(franka, pose(*here.position + np.array([0.02, 0, 0])), on_hold=operator)


def test_a_target_beyond_the_arms_reach_is_refused_though_the_workspace_allows_it(franka):
    franka.start()
    franka.command(Waypoint(pose(1.0, 0, 0.3), False), 5)
    with pytest.raises(RobotError, match="out of reach"):
        until(lambda: not franka.state(), 5)


def test_states_are_paired_with_frames_by_time(franka):
    ticks = []
    drive(
        franka,
        pose(*franka.state().base_from_tool.position + np.array([0.06, 0, 0])),
        lambda t: ticks.append((time.monotonic(), t)),
    )
    then, tick = ticks[-10]
    assert franka.state(then).base_from_tool.distance(tick.observation.state.base_from_tool) < 0.006
    assert franka.state(ticks[0][0]).base_from_tool.distance(franka.state().base_from_tool) > 0.01


def test_nothing_moves_with_no_terminal_no_consent_a_dry_run_or_another_tool(light_plan, server, host, tmp_path):
    run = "run", "--engine", light_plan, "--robot", f"franka:{host}"
    assert "There is no terminal" in fails(*run)
    with Terminal(*run) as terminal:
        terminal.answer("PEOPLE ARE NOT DETECTED.*Move the arm", "q")
        assert "The arm was not moved" in terminal.finish(1)
    with Terminal(*run, "--dry-run") as terminal:
        terminal.expect(r"target 0\.\d+, ")
        terminal.press(" ")
        assert "Episode 1 of 1: ended" in terminal.finish(0)

    longer = server.world.rig.model_copy(update={"flange_from_tool": (0, 0, 0.2, *FRANKA_HAND[3:])})
    write_rig(tmp_path / "rig.ini", longer)
    for message, options in {
        "another tool frame": {"rig": tmp_path / "rig.ini", "cameras": ["sim"]},
        "The robot's tool frame is": {"rig": tmp_path / "rig.ini", "cameras": ["sim"], "dry_run": True},
        "far from the demonstrations' 10 Hz": {"rate_hz": 0.2},
    }.items():
        with pytest.raises(OcrError, match=message):
            run_in_process(light_plan, robot=f"franka:{host}", yes=True, **options)
    assert "has drifted" in fails(*run, "--yes", "--camera", "sim:side")
    assert not server.protocol.starts


def test_with_no_robot_no_rig_or_another_protocol_the_error_says_so(light_plan, world, host, tmp_path):
    run = "run", "--engine", light_plan, "--robot", f"franka:{host}", "--yes"
    assert "needs --rig FILE" in fails(*run)
    with pytest.raises(RobotError, match="connection to the robot failed"):
        Franka(host, world.rig)

    def old_robot(listener):
        with listener.accept()[0] as connection:
            command_number = struct.unpack("<3I", connection.recv(64)[:12])[1]
            connection.sendall(struct.pack("<3IBH", 0, command_number, 15, 1, 5))
            connection.recv(1)

    with socket.create_server((host, 1337)) as listener:
        threading.Thread(target=old_robot, args=[listener], daemon=True).start()
        with pytest.raises(RobotError, match=r"another protocol.*server version: 5.*Panda.*https://timschneider42"):
            Franka(host, world.rig)


def test_a_person_records_with_keep_redo_and_discard(server, host, tmp_path):
    options = "-o", tmp_path / "demos", "--robot", f"franka:{host}", "--episodes", 2, "--rate", 5
    with Terminal("record", *options) as terminal:
        terminal.answer("Move the arm", "g\n")
        for verdict in "ny":
            terminal.expect("Recording episode 1 of 2")
            start = server.world.data.site("tool").xpos.copy()
            given_up_at = time.monotonic() + 60
            while server.world.data.site("tool").xpos[0] < start[0] + 0.02:
                assert time.monotonic() < given_up_at, "the keys do not move the arm"
                terminal.press("ww")
                time.sleep(0.1)
            if verdict == "y":
                terminal.press(" ")
                terminal.expect("closed on air")
            terminal.press("\n")
            for _ in range(10):  # a driving key is still held
                time.sleep(0.03)
                terminal.press("d")
            terminal.answer("Keep it", verdict + "\n")
            terminal.answer("stand clear", "g\n")
        terminal.expect("Recording episode 2 of 2")
        terminal.press("\n")
        terminal.answer("discard it", "x\n")
        assert "holds 1 episodes" in terminal.finish(0)
    (episode,) = open_source(tmp_path / "demos").episodes.values()
    first, *_, last = states_of(episode.columns())
    assert last.base_from_tool.position[0] > first.base_from_tool.position[0] + 0.015
    assert (first.gripper_closed, last.gripper_closed) == (False, True)


def test_a_habit_does_not_start_the_next_episode_and_any_key_stops_the_arm(light_plan, server, host):
    with Terminal("run", "--engine", light_plan, "--robot", f"franka:{host}", "--episodes", 2, "--yes") as terminal:
        until(lambda: server.protocol.current_motion_id and len(server.protocol.starts) == 3)  # the policy's own
        terminal.press("\x1a")  # Ctrl-Z
        terminal.answer("Did it succeed", "y")
        for pause in 0.15, 1.0:
            time.sleep(pause)
            terminal.press("\n")
        terminal.answer("episode 2 of 2, and stand clear", "q\n")
        assert "1 of 1 episodes succeeded" in terminal.finish(0)
    assert len(server.protocol.starts) == 3


def test_a_key_stops_the_arm_between_two_ticks(franka, server):
    def press_after_the_first(tick):
        until(lambda: server.protocol.current_motion_id)
        os.write(keyboard, b" ")
        until(lambda: not server.protocol.current_motion_id, 4)  # before the next tick, and before the target expires
        raise Finished

    with listening() as (operator, keyboard, _):
        operator.alarm = franka.stop
        way = Waypoints((Waypoint(pose(0.6, 0, 0.3), False),), True)
        assert not Loop({}, franka, WallClock(), 0.2).run(lambda _: way, press_after_the_first)


@pytest.mark.parametrize("episode", [0, 1])
def test_after_looking_again_at_a_camera_the_operator_is_asked_before_any_motion(franka, server, light_plan, episode):
    def ask(question, answers):
        asked.append((list(answers), len(server.protocol.starts)))
        if ENTER in answers:
            camera.rgb = seen
        return "q" if GO in answers and len(asked) > 1 + episode else next(iter(answers))

    plan, asked = read_plan(light_plan), []
    seen = cv2.imdecode(np.frombuffer(plan.files["policy/view/front.png"], np.uint8), cv2.IMREAD_COLOR)
    camera = SimpleNamespace(rgb=seen, newest=lambda: Frame(camera.rgb))
    operator = SimpleNamespace(present=True, ask=ask, pressed=lambda: "")
    arm = ArmEnvironment({"front": camera}, franka, plan.manifest.rig, operator, RunOptions(yes=True), plan)
    if episode:
        assert arm.begin(0)
    camera.rgb = np.roll(seen, 20, axis=1)
    with nullcontext() if episode else pytest.raises(UsageError, match="not moved"):
        assert arm.begin(episode) is None
    (look, before), (last, after) = asked[-2:]
    assert look == [ENTER, "q"] and last == [GO, "q"] and before == after == len(server.protocol.starts)


def test_guiding_begins_only_once_the_operator_has_taken_hold(server, host, tmp_path):
    with Terminal("record", "-o", tmp_path / "d", "--robot", f"franka:{host}", "--control", "guide") as terminal:
        terminal.answer("until you are asked to take hold.*Move the arm", "g\n")
        terminal.expect("Take hold of it")
        starts = len(server.protocol.starts)
        terminal.answer("", "q\n")
        assert "holds 0 episodes" in terminal.finish(0)
    assert len(server.protocol.starts) == starts


def guide(franka, server, force, seconds):
    """How far the tool moves, in that much of the simulator's time."""
    data, here, franka.guided = server.world.data, franka.state().base_from_tool, True
    franka.start()
    data.body("hand").xfrc_applied[:3], end = force, data.time + seconds
    until(lambda: franka.command(Waypoint(here, False), 1) or not franka.state() or data.time > end)
    data.body("hand").xfrc_applied[:3] = 0
    return franka.state().base_from_tool.position - here.position


def test_a_guided_arm_gives_way_to_a_hand_as_far_as_its_workspace(server, host):
    x, y, _ = server.world.data.site("tool").xpos
    limits = Limits(workspace=Workspace(low=(x - 0.2, y - 0.2, 0), high=(x + 0.2, y + 0.08, 0.6)))
    with closing(Franka(host, server.world.rig.model_copy(update={"limits": limits}))) as franka:
        assert 0.05 < guide(franka, server, (0, 8, 0), 2)[1] < 0.09


def test_a_guided_arm_bears_a_small_undeclared_weight_and_stops_under_a_large_one(franka, server):
    top = franka.state().base_from_tool.position[2]
    assert guide(franka, server, (0, 0, -0.7 * 9.81), 1)[2] > -0.01
    with pytest.raises(Hold, match="falling"):
        guide(franka, server, (0, 0, -2.5 * 9.81), 2)
    assert server.world.data.site("tool").xpos[2] > top - 0.06


def test_a_weight_and_friction_leave_no_steady_error(franka, server):
    server.world.data.body("hand").xfrc_applied[2] = -9.81
    server.world.model.dof_frictionloss[:7] *= 2
    goal = pose(*franka.state().base_from_tool.position + np.array([0.03, 0.03, 0.03]))
    assert drive(franka, goal, closed=True) and franka.state().base_from_tool.distance(goal) < 0.003


def test_a_surface_just_before_the_keyframe_is_met_gently_and_the_gripper_works(franka, server):
    server.world.data.qpos[9::7] += 2
    server.world.robot.place(pose(0.5, 0, 0.1))
    until(lambda: franka.state().base_from_tool.position[2] < 0.11)
    assert drive(franka, pose(0.5, 0, 0.009 - 0.012), closed=True) and franka.state().gripper_width < 0.01
    assert 10 < server.protocol.peak_force < DEFAULTS.force + COLLISION_MARGIN


def test_the_simulator_trips_at_the_thresholds_which_are_within_each_joints_rating(franka, server):
    franka.start()
    assert (server.protocol.torque_thresholds < [87] * 4 + [12] * 3).all()
    server.world.data.body("hand").xfrc_applied[0] = DEFAULTS.force + COLLISION_MARGIN + 1
    with pytest.raises(Hold, match="reflex"):
        until(lambda: not franka.state(), 1.5)


def test_a_load_that_was_left_on_the_robot_is_cleared(franka, server):
    server.protocol.robot.set_load(2.0)
    assert drive(franka, franka.state().base_from_tool)
    assert np.abs(server.protocol.robot.external_torques()).max() < 0.1


@pytest.mark.parametrize("greatest_width", [0.08, 0.0], ids=["homed", "not homed"])
def test_fingers_that_are_shut_on_nothing_count_as_closed_and_are_opened(server, host, greatest_width):
    server.world.robot.finger_goal, server.protocol.gripper_server._max_width = 0, greatest_width
    until(lambda: server.protocol.robot.hand_width < 0.002)
    with closing(Franka(host, server.world.rig)) as franka:
        assert franka.state().gripper_closed
        assert drive(franka, franka.state().base_from_tool, closed=False)
    assert server.protocol.robot.hand_width > 0.075


def test_a_failed_grasp_is_a_hold_that_names_the_hand_and_can_be_resumed(franka, server, monkeypatch):
    def fail(width, speed, force, inner, outer, *reply):
        grasp(0.07, speed, force, -1, -1, *reply)
        server.world.robot.finger_goal = 0.04

    def operator(hold):
        holds.append(str(hold))
        monkeypatch.undo()

    holds, grasp = [], server.protocol.gripper_server.start_grasp
    monkeypatch.setattr(server.protocol.gripper_server, "start_grasp", fail)
    assert drive(franka, franka.state().base_from_tool, closed=True, on_hold=operator)
    assert len(holds) == 1 and "Hand failed to grasp" in holds[0] and franka.state().gripper_width < 0.01


def test_only_the_control_thread_has_the_highest_priority(franka):
    franka.start()
    threads = [int(path.name) for path in Path(f"/proc/{franka._child.pid}/task").iterdir()]
    priorities = sorted(os.sched_getparam(thread).sched_priority for thread in threads)
    if not priorities[-1]:
        pytest.skip("this account has no real-time scheduling")
    assert priorities[-1] == 99 and priorities[-2] == PYTHON_PRIORITY


def test_a_process_that_is_slow_to_load_is_not_taken_for_a_missing_robot(server, host, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import time; time.sleep(1.5)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setattr("ocr_rt.robots.franka.client._CONNECTING", 1.5)
    with closing(Franka(host, None)) as franka:
        assert not franka.state().gripper_closed


def test_the_rig_file_is_made_by_guiding_and_moves_nothing(server, host, recording, tmp_path):
    world, places = server.world, [(0.5, 0.1, 0.02), (0.4, 0, 0.3), (0.3, -0.3, 0.1), (0.65, 0.25, 0.45)]
    world.data.qpos[9::7] += 2
    with Terminal(
        "calibrate", "rig", "-o", tmp_path / "rig.ini", "--robot", f"franka:{host}", "--camera", recording
    ) as terminal:
        terminal.answer("fixed to", "t\n")
        terminal.answer("Which robot", "f\n")
        for place in places:
            terminal.expect("Guide the tool")
            until(lambda: not server.protocol.tcp_connected, 2)  # an FR3 would pause the connection
            world.robot.place(pose(*place))
            terminal.answer("", "\n")
        terminal.answer("any further corner", "d\n")
        terminal.finish(0)
    rig = read_rig(tmp_path / "rig.ini")
    np.testing.assert_allclose(
        [rig.limits.workspace.low, rig.limits.workspace.high], [(0.3, -0.3, 0.023), places[3]], atol=0.002
    )
    np.testing.assert_allclose([*rig.home[:3], rig.table_height], [*places[1], 0.02], atol=0.002)
    np.testing.assert_allclose(np.abs(rig.flange_from_tool), np.abs(FRANKA_HAND), atol=1e-5)
    assert rig.limits.speed <= 0.15 and not server.protocol.starts


@pytest.mark.parametrize(
    ("change", "cameras", "message"),
    [
        ({}, ["file"], "never moves from a file"),
        ({}, ["realsense", "sim"], "never moves from a simulated camera"),
        ({"sim_task": "rubbish-in-bin"}, ["realsense"], "made in simulation"),
        ({"robot": "panda"}, ["webcam"], "another robot"),
        ({"flange_from_tool": (0, 0, 0, 0, 0, 0, 1)}, ["webcam"], "another tool frame"),
    ],
)
def test_off_loopback_the_refusals_come_from_the_check_itself(light_plan, change, cameras, message):
    """No connection is made: the address is only a string here."""
    rig = read_plan(light_plan).manifest.rig.model_copy(update={"sim_task": None})
    refusals.require_fit("192.0.2.1", rig, rig, ["realsense"])
    with pytest.raises((UsageError, RobotError), match=message):
        refusals.require_fit("192.0.2.1", rig, rig.model_copy(update=change), cameras)


def test_a_policy_that_is_no_better_than_standing_still_is_named_and_moves_no_franka(
    light_plan, recording, tmp_path, capfd
):
    train([recording], plan := shutil.copy(light_plan, tmp_path / "a.plan"), actions="steps", exclude="1", steps=1)
    assert "NO BETTER THAN STANDING STILL" in capfd.readouterr().err
    with pytest.raises(RobotError, match="no better than standing still"):
        refusals.require_fit_policy(read_plan(plan).manifest.policy, None)


def test_only_a_loopback_address_is_spared_real_time_scheduling(tmp_path, monkeypatch):
    assert [refusals.is_loopback(each) for each in ("127.0.0.7", "localhost", "127.0.0.1.example", "robot")] == [
        1,
        1,
        0,
        0,
    ]
    marker = tmp_path / "realtime"
    assert "PREEMPT_RT" in refusals.lacks_real_time(marker)
    marker.write_text("1\n")
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setattr("resource.getrlimit", lambda _: (0, 0))
    assert "ulimit -r" in refusals.lacks_real_time(marker)
    monkeypatch.setattr("resource.getrlimit", lambda _: (99, 99))
    assert refusals.lacks_real_time(marker) is None
    monkeypatch.setattr(refusals, "lacks_real_time", lambda: "it has none")
    refusals.require_real_time("127.0.0.1")
    with pytest.raises(RobotError, match="needs real-time scheduling"):
        refusals.require_real_time("192.0.2.1")


def test_the_tool_presses_lightly_on_a_surface_while_its_fingers_move(world):
    rig, blocked = (
        world.rig.model_copy(update={"limits": Limits(workspace=world.rig.limits.workspace)}),
        pose(0.5, 0, 0.03),
    )
    tracking = Tracking(rig, blocked)

    def presses(closed):
        setpoints = [tracking.step(blocked, Waypoint(pose(0.5, 0, 0.018), closed), 0.01) for _ in range(90)]
        return [STIFFNESS * blocked.distance(each) for each in setpoints]

    assert presses(closed=False)[-1] > 17 and tracking.is_pressing
    assert max(presses(closed=True)) < 9.01 and not tracking.is_pressing


def test_the_tool_lifts_off_the_table_before_it_goes_sideways(world):
    tool = pose(0.5, 0, world.rig.table_height)
    tracking, path = Tracking(world.rig, tool), []
    for _ in range(40):
        tool = tracking.step(tool, Waypoint(pose(0.7, 0, 0.05), False), 0.01)
        path.append(tool.position)
    first_sideways = next(position for position in path if position[0] > 0.5001)
    assert first_sideways[2] > world.rig.table_height + 0.005
