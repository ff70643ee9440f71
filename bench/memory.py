"""`python -m bench.memory`: the time to a plan's first answer, and its memory as the frames go by."""

import json
import os
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

from typer import Option

import ocr_rt
from ocr_rt import cli
from ocr_rt.episodes.source import open_source
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

from .latency import answer


def memory(
    engine: cli.Engine,
    source: Annotated[Path, Option(help="A video or a recording. It is looped.")],
    frames: Annotated[int, Option(min=10, help="How many, one after another.")] = 1000,
) -> None:
    """Print seconds from the start of the process, and resident megabytes after each tenth of the frames."""
    pipeline, video, resident, first = ocr_rt.load(engine), open_source(source).first, [], 0.0
    looped = (frame for each in cycle([video]) for frame in each.frames_at(range(each.frames)))
    for number, frame in enumerate(progress(islice(looped, frames), "Running", frames), 1):
        answer(pipeline, frame)
        first = first or _age()
        if number % (frames // 10) == 0:
            resident.append(_megabytes("VmRSS"))
    print(json.dumps({"first_answer_s": round(first, 2), "resident_mb": resident, "peak_mb": _megabytes("VmHWM")}))


def _age() -> float:
    """Of this process, the interpreter's start and its imports included."""
    ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
    return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")


def _megabytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 // 10**6


if __name__ == "__main__":
    main_of(memory)
