"""Second writers, kills, and disks that are full or read-only."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest
from support import command

from ocr_rt.control.report import check_report_path
from ocr_rt.errors import StorageError, UsageError
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.files import replacing, write_bytes
from ocr_rt.storage.locks import locked_file, locked_folder


def python(code, *arguments, **options):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize("lock", [locked_file, locked_folder])
def test_a_writer_with_another_cache_is_refused_too(tmp_path, lock):
    code = f"import sys, pathlib, ocr_rt.storage.locks as l\nwith l.{lock.__name__}(pathlib.Path(sys.argv[1])): pass"
    elsewhere = os.environ | {"OCR_RT_CACHE": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    with lock(tmp_path / "data"):
        assert "Another command is writing" in python(code, tmp_path / "data", env=elsewhere).stderr
    assert python(code, tmp_path / "data", env=elsewhere).returncode == 0
    assert not list(tmp_path.iterdir())


def test_what_a_kill_leaves_is_removed_by_the_next_writer_and_a_running_one_is_spared(tmp_path):
    killed = """
import os, sys, pathlib
from ocr_rt.storage.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    os.kill(os.getpid(), 9)
"""
    (tmp_path / ".mine.partial").write_text("a user's")
    python(killed, tmp_path / "a")
    assert len(list(tmp_path.glob(".a.*.partial"))) == 1
    with replacing(tmp_path / "b") as running:
        running.write_text("whole")
        python(killed, tmp_path / "c")
    assert not list(tmp_path.glob(".a.*")) and (tmp_path / "b").read_text() == "whole"
    assert (tmp_path / ".mine.partial").exists()


def test_a_write_protected_file_or_folder_is_left_alone(tmp_path):
    write_bytes(tmp_path / "a", b"kept")
    (tmp_path / "a").chmod(0o444)
    with pytest.raises(StorageError, match="write-protected"):
        write_bytes(tmp_path / "a", b"lost")
    (tmp_path / "demos").mkdir(0o555)
    with pytest.raises(StorageError, match="write-protected"), locked_folder(tmp_path / "demos"):
        pytest.fail("the work began")


@pytest.mark.parametrize("content", ['{"backend": "my notes"}', "[1, 2]", "not JSON"])
def test_a_report_replaces_only_an_earlier_report(tmp_path, content):
    (tmp_path / "notes.json").write_text(content)
    with pytest.raises(UsageError, match="would replace"):
        check_report_path(tmp_path / "notes.json")
    keys = "backend", "shortcuts", "locator", "missed_deadlines", "latency_ms", "stages_ms"
    (tmp_path / "report.json").write_text(json.dumps(dict.fromkeys(keys)))
    check_report_path(tmp_path / "report.json")


def test_a_home_that_cannot_hold_the_cache_names_the_setting(monkeypatch):
    monkeypatch.delenv("OCR_RT_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "/proc")
    with pytest.raises(StorageError, match=r"/proc/ocr-rt, cannot be written.*OCR_RT_CACHE"):
        cache_folder("checks")


@pytest.mark.long
def test_a_cache_that_fills_up_in_training_is_a_message_and_the_plan_is_unchanged(light_plan, recording, tmp_path):
    def with_room_for_the_slots_and_not_for_a_checkpoint():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))

    plan = shutil.copy(light_plan, tmp_path / "task.plan")
    result = subprocess.run(
        command("train", recording, "--engine", plan, "--steps", 2, "--exclude", 1),
        capture_output=True,
        text=True,
        preexec_fn=with_room_for_the_slots_and_not_for_a_checkpoint,
    )
    assert result.returncode == 1 and "OCR_RT_CACHE" in result.stderr and "Traceback" not in result.stderr
    assert plan.read_bytes() == light_plan.read_bytes()
