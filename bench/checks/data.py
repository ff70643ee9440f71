"""LeRobot's own loader on a recording, and a Ray cluster on ten times the episodes."""

import os
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from ocr_rt.episodes.source import open_source

from ..ray_nodes import two_nodes
from . import Bench, Checks, Row, at_most, borrowing_venv

# Beside this environment's torch, which is newer than LeRobot asks for. Its decoder needs FFmpeg's libraries.
_LEROBOT = "lerobot==0.4.4"
_ITS_NEEDS = (
    "datasets<5 huggingface-hub<0.36 accelerate jsonlines draccus==0.10.0 deepdiff einops termcolor imageio av<16 "
    "pyserial gymnasium pandas<3 diffusers<0.36"
)
_LOAD = """
import sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
data = LeRobotDataset("local/recording", root=sys.argv[1])
item = data[len(data) - 1]
print(data.num_episodes, len(data), *item["observation.images.front"].shape, *item["action"].shape, item["task"])
"""


def checks(bench: Bench, plan: Path) -> Checks:
    def recording() -> Path:
        return bench.recorded("two", "--episodes", 2)

    def lerobot() -> list[Row]:
        frames = sum(episode.first.frames for episode in open_source(recording()).episodes.values())
        python = borrowing_venv(
            venv := bench.folder.absolute() / "lerobot", ["--no-deps", _LEROBOT, "torchcodec"], _ITS_NEEDS.split()
        )
        offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": str(venv / "cache")}
        said = subprocess.run(
            [python, "-c", _LOAD, recording()], env=offline, stdout=subprocess.PIPE, text=True
        ).stdout.strip()
        return [(said == f"2 {frames} 3 480 640 8 put the rubbish in the bin", f"its loader gives: {said}")]

    def scaling() -> list[Row]:
        video, figures = open_source(recording()).first.path, []
        with TemporaryDirectory() as temporary, two_nodes() as address:
            for count in 2, 20:
                (source := Path(temporary) / f"{count} videos").mkdir()
                for number in range(count):
                    shutil.copy(video, source / f"{number}.mp4")
                peaks, over = [0], threading.Event()
                threading.Thread(target=_watch_memory, args=(peaks, over)).start()
                try:
                    seconds = bench.seconds(
                        "ocr_rt", "encode", source, "--engine", plan, "-o", f"{source} out", "--ray", address
                    )
                finally:
                    over.set()
                figures.append((seconds, max(peaks)))
        (few_seconds, few_bytes), (seconds, peak) = figures
        return [
            at_most(f"{few_seconds:.0f} s, then {seconds:.0f} s; times the time", seconds / few_seconds, 10),
            at_most(f"{few_bytes / 1e6:.0f} MB, then {peak / 1e6:.0f} MB; times the memory", peak / few_bytes, 1.05),
        ]

    return {"lerobot-loader": lerobot, "ray-scaling": scaling}


def _watch_memory(peaks: list[int], over: threading.Event) -> None:
    """Of every process that this one started, and theirs."""
    while not over.wait(0.25):
        with suppress(psutil.Error):
            peaks.append(sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)))
