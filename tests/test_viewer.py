"""Watching a run, and the doctor."""

import json
import subprocess
import sys
import threading

import pytest
from support import run, succeeds

from ocr_rt.commands.doctor import examine
from ocr_rt.commands.view import view
from ocr_rt.errors import UsageError
from ocr_rt.viewer import viewer, window

SHOWN = "/cameras/0", "/latency/ms", "/base/target", "/attention/rubbish", r"/attention/the\ robot"


def entities(path):
    words = sys.executable, "-m", "rerun_cli", "rrd", "print", path
    return subprocess.run(words, env=window.environment(), capture_output=True, text=True, check=True).stdout


def test_a_run_and_its_flight_log_show_the_same_things(light_plan, tmp_path):
    run(light_plan, rate_hz=0.5, log=tmp_path / "log", view_file=tmp_path / "live.rrd")
    view(tmp_path / "log", light_plan, tmp_path / "again.rrd")
    for listing in map(entities, tmp_path.glob("*.rrd")):
        assert [name for name in SHOWN if name not in listing] == []


def test_a_viewer_that_stalls_does_not_stall_the_loop(light_plan, tmp_path, monkeypatch):
    def stalled(self, sights):
        over.wait(60)
        sent.extend(sights)

    over, sent, close = threading.Event(), [], viewer.Viewer.close
    monkeypatch.setattr(viewer.Viewer, "_send", stalled)
    monkeypatch.setattr(viewer.Viewer, "close", lambda self: (over.set(), close(self)))
    run(light_plan, rate_hz=0.5, view_file=tmp_path / "a.rrd", report=tmp_path / "a.json")
    assert len(sent) == 2 < json.loads((tmp_path / "a.json").read_text())["frames"]


def test_with_no_display_the_error_names_the_file_option(light_plan, monkeypatch):
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(UsageError, match="--view-file"):
        run(light_plan, view=True)


def test_the_doctor_gives_each_lack_its_fix_and_asks_no_robot_unbidden(light_plan, host):
    findings = {each["name"]: each for each in json.loads(succeeds("doctor", "--json").stdout)}
    assert findings["kernels"]["ok"] and findings["extra sim"]["ok"] and "robot" not in findings
    assert all(each["detail"].count(". ") for each in findings.values() if not each["ok"])
    (robot,) = (each for each in examine(f"franka:{host}") if each.name == "robot")
    assert not robot.ok and "FCI" in robot.detail
