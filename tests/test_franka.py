"""A Franka, through the real libfranka, against the served scene on loopback."""

import json
import socket
import struct
import subprocess
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from support import Terminal, command, pose, succeeds

from bench.arm.server import RobotMode, serving, until
from ocr_rt.control.clock import WallClock
from ocr_rt.control.loop import Loop
from ocr_rt.episodes.recording import states_of
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import Hold, RobotError, UsageError
from ocr_rt.plan import read_plan
from ocr_rt.policy.waypoints import Waypoint, Waypoints
from ocr_rt.rig import FRANKA_HAND, Limits, Workspace
from ocr_rt.rig_file import read_rig, write_rig
from ocr_rt.robots.franka import refusals
from ocr_rt.robots.franka.client import Franka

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


def test_nothing_moves_with_no_terminal_no_consent_a_dry_run_or_another_tool(
    demo_plan, light_plan, server, host, tmp_path
):
    run = "run", "--engine", light_plan, "--robot", f"franka:{host}"
    assert "There is no terminal" in fails(*run)
    with Terminal(*run) as terminal:
        terminal.answer("PEOPLE ARE NOT DETECTED.*Move the arm", "n")
        assert "The arm was not moved" in terminal.finish(1)
    with Terminal("run", "--engine", demo_plan, *run[3:], "--dry-run") as terminal:
        terminal.answer(r"target 0\.\d+, ", " ")
        assert "Episode 1 of 1: ended" in terminal.finish(0)

    longer = server.world.rig.model_copy(update={"flange_from_tool": (0, 0, 0.2, *FRANKA_HAND[3:])})
    write_rig(tmp_path / "rig.ini", longer)
    assert "another tool frame" in fails(*run, "--yes", "--rig", tmp_path / "rig.ini", "--camera", "sim")
    assert "The robot's tool frame is" in fails(*run, "--dry-run", "--rig", tmp_path / "rig.ini", "--camera", "sim")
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
        terminal.answer("Move the arm", "y")
        for verdict in "rk":
            terminal.answer("Recording episode 1 of 2", "")
            start = server.world.data.site("tool").xpos.copy()
            while server.world.data.site("tool").xpos[0] < start[0] + 0.02:
                terminal.answer("", "ww")
                time.sleep(0.1)
            if verdict == "k":
                terminal.answer("", " ")
                terminal.answer("closed on air", "")
            terminal.answer("", "\n")
            terminal.answer("keep it", verdict)
        terminal.answer("Recording episode 2 of 2", "\n")
        terminal.answer("discard it", "d")
        assert "holds 1 episodes" in terminal.finish(0)
    (episode,) = open_source(tmp_path / "demos").episodes.values()
    first, *_, last = states_of(episode.columns())
    assert last.base_from_tool.position[0] > first.base_from_tool.position[0] + 0.015
    assert (first.gripper_closed, last.gripper_closed) == (False, True)


def test_a_guided_arm_gives_way_to_a_hand(server, host):
    with closing(Franka(host, server.world.rig)) as franka:
        here, franka.guided = franka.state().base_from_tool, True
        server.world.data.body("hand").xfrc_applied[1] = 8
        franka.start()
        until(
            lambda: franka.command(Waypoint(here, False), 1) or franka.state().base_from_tool.distance(here) > 0.05, 10
        )


def test_the_rig_file_is_made_by_guiding_and_moves_nothing(server, host, recording, tmp_path):
    world, places = server.world, [(0.5, 0.1, 0.02), (0.4, 0, 0.3), (0.3, -0.3, 0.1), (0.65, 0.25, 0.45)]
    world.data.qpos[9::7] += 2
    with Terminal(
        "calibrate", "rig", "-o", tmp_path / "rig.ini", "--robot", f"franka:{host}", "--camera", recording
    ) as terminal:
        terminal.answer("fixed to", "t")
        terminal.answer("Which robot", "f")
        for place in places:
            terminal.answer("Guide the tool", "")
            world.robot.place(pose(*place))
            time.sleep(0.3)
            terminal.answer("", "\n")
        terminal.answer("any further corner", "d")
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
