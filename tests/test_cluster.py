"""Two Ray nodes on loopback give what one process does, also when a worker is killed."""

import os
import signal
import threading

import numpy as np
import pytest
from support import succeeds

from bench.arm.server import until
from bench.ray_nodes import two_nodes
from ocr_rt.commands.encode import encode
from ocr_rt.errors import SetupError


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder): path.name == "report.json" or path.suffix == ".npz" or path.read_bytes()
        for path in paths
    }


@pytest.mark.long
def test_encode_on_two_nodes_is_encode_in_one_process_though_a_worker_is_killed(light_plan, recording, tmp_path):
    encode(recording, light_plan, tmp_path / "here")
    killed = []

    def kill_a_worker():
        until(lambda: any((tmp_path / "there").glob("*/masks/000003.png")))
        until(lambda: any((tmp_path / "there").glob("*/.*.partial")))
        killed.append(int(next((tmp_path / "there").glob("*/.*.partial")).suffixes[-2][1:]))
        os.kill(killed[0], signal.SIGKILL)

    with two_nodes() as address:
        threading.Thread(target=kill_a_worker, daemon=True).start()
        succeeds("encode", recording, "--engine", light_plan, "-o", tmp_path / "there", "--ray", address)
    assert killed and contents(tmp_path / "here") == contents(tmp_path / "there")
    for ours, theirs in zip(*(sorted((tmp_path / name).rglob("*.npz")) for name in ("here", "there")), strict=True):
        assert all(np.array_equal(values, np.load(theirs)[name]) for name, values in np.load(ours).items())


@pytest.mark.parametrize("address", ["127.0.0.1:1", "auto"])
def test_with_no_cluster_the_error_is_quick_and_starts_none(light_plan, recording, tmp_path, address):
    with pytest.raises(SetupError, match="No Ray cluster answers"):
        encode(recording, light_plan, tmp_path, ray=address)
