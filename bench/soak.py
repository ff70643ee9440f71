"""`python -m bench.soak`: the loop on a looped video, for a long time, with its memory watched from outside."""

import json
import math
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import psutil
from typer import Option

from ocr_rt import cli
from ocr_rt.episodes.video import Video
from ocr_rt.errors import OcrError
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

_PARTS = 10


def soak(
    engine: cli.Engine,
    source: Annotated[Path, Option(help="A video.")],
    rate: Annotated[float, Option(help="Hz.")] = 15,
    minutes: Annotated[float, Option(min=0.5, help="At least; the video is played whole.")] = 30,
    busy: Annotated[bool, Option("--busy", help="Have another process take a core.")] = False,
) -> None:
    """Print the run's report, with the median resident megabytes in each tenth of it."""
    video, resident = Video.open(source), list[int]()
    loops = math.ceil(60 * minutes * video.fps / video.frames)
    seconds = int(loops * video.frames / video.fps)
    with TemporaryDirectory() as folder, ExitStack() as stack:
        for number in range(loops):
            (Path(folder) / f"{number}{source.suffix}").symlink_to(source.absolute())
        if busy:
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        options = "--engine", engine, "--camera", folder, "--rate", rate, "--report", (report := f"{folder}/a.json")
        run = psutil.Popen([sys.executable, "-m", "ocr_rt.run", *map(str, options)])
        for _ in progress(range(seconds), "Running", seconds):
            time.sleep(1)
            if run.poll() is not None:
                break
            resident.append(run.memory_info().rss)
        if run.wait():
            raise OcrError("The run failed.")
        megabytes = [round(np.median(part) / 1e6, 1) for part in np.array_split(resident, _PARTS)]
        print(json.dumps(json.loads(Path(report).read_bytes()) | {"resident_mb": megabytes}, indent=2))


if __name__ == "__main__":
    main_of(soak)
