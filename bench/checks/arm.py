"""The Franka driver, over libfranka's protocol: the demo's task, the fault table, and streamed targets."""

import subprocess
import sys
from pathlib import Path

from ocr_rt.sim.remote import RemoteScene

from . import Bench, Checks, Row, at_least, at_most


def checks(bench: Bench, plan: Path) -> Checks:
    def served() -> list[Row]:
        from ..arm.server import until

        with subprocess.Popen([sys.executable, "-m", "ocr_rt", "sim", "serve"]) as server:
            try:
                until(lambda: RemoteScene.find("127.0.0.1"))
                options = "--robot", "franka:127.0.0.1", "--rate", 10, "--episodes", 10, "--seed", 11, "--yes"
                return [at_least("of 10 layouts", bench.report("served", "--engine", plan, *options)["successes"], 8)]
            finally:
                server.terminate()

    def faults() -> list[Row]:
        rows = bench.printed("faults", "bench.arm.faults", "--engine", plan, "--json")
        timed = [
            at_most(f"{name}: ms to the stop", row["ms"], 100) for name, row in rows.items() if row["ms"] is not None
        ]
        return [*((row["safe"], f"{name}: stopped, and named") for name, row in rows.items()), *timed]

    def stream() -> list[Row]:
        measured = bench.printed("stream", "bench.arm.stream")
        limits = {"speed": "speed", "turn rate": "turn_rate", "steady force": "force"}
        return [
            at_most("reflexes", len(measured["reflexes"]), 0),
            at_least("times blocked", measured["blocked"], 1),
            *(at_most(name, measured[name], measured["limits"][limit]) for name, limit in limits.items()),
        ]

    return {"served": served, "faults": faults, "stream": stream}
