"""Run as a program, with a folder, a seed and a count. It damages each file that the project parses, under a memory
cap, and fails on anything but a result or one of the product's own errors."""

import faulthandler
import json
import pickle
import re
import resource
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random

from ocr_rt.calibration import boards, captures, lens_files
from ocr_rt.episodes.hand_track import read_hand_track
from ocr_rt.episodes.rlbench import _columns
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import OcrError
from ocr_rt.export.hands.grasp_file import read_grasps
from ocr_rt.export.teaching.prompts import parse_prompts
from ocr_rt.plan.archive import read_plan
from ocr_rt.policy.conventions import Conventions
from ocr_rt.rig.file import read_rig

MEMORY, SECONDS = 3 << 30, 20
ODD = [
    b"",
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b"9" * 30,
    b"9" * 5000,
    b"null",
    b"[]",
    b"{}",
    b"[" * 3000,
    b"../../x",
    b"\xff",
    b"\0",
]
ODD += [b'"', b'"{0:>999999999999}"', b'"/x"', b"999999", b"\n", b",", b"%(a)s", b"&a [*a]", b"1.5", b"true"]


def damaged(data, random):
    for _ in range(random.choice([1, 1, 2, 4])):
        words = list(re.finditer(rb'"[^"]*"|[\w.+-]+', data[:20000]))
        if words and random.random() < 0.6:
            start, end = random.choice(words).span()
            data = data[:start] + random.choice([*ODD, random.choice(words)[0]]) + data[end:]
        else:
            at = random.choice([random.randint(0, len(data)), len(data) - random.randint(0, min(len(data), 600))])
            data = data[:at] + random.choice([b"", *[random.randbytes(4) + data[at + 4 :]] * 3])
    return data


def read_whole(path):
    plan = read_plan(path)
    return [plan.files[name] for name in plan.files]


def read_source(path):
    for episode in open_source(path).episodes.values():
        episode.columns() if episode.columns else next(episode.first.with_depth([0]))


def main(folder, seed, count):
    def file(name, read):
        original = (path := folder / name).read_bytes()

        def attempt():
            path.write_bytes(damaged(original, random))
            try:
                read(path)
            finally:
                path.write_bytes(original)

        return attempt

    def member(name, inner, read):
        with zipfile.ZipFile(folder / name) as archive:
            members = {each: archive.read(each) for each in archive.namelist()}

        def attempt():
            with zipfile.ZipFile(path := folder / f"spare{Path(name).suffix}", "w") as archive:
                for each, data in (members | {inner: damaged(members[inner], random)}).items():
                    archive.writestr(each, data)
            read(path)

        return attempt

    def text(example, read):
        return lambda: read(damaged(example.encode(), random).decode(errors="replace"))

    random = Random(seed)
    (folder / "low_dim_obs.pkl").write_bytes(pickle.dumps([{"gripper_pose": [0.5] * 7}]))
    targets = {
        "plan": file("small.plan", read_whole),
        "manifest": member("small.plan", "manifest.json", read_whole),
        "rig": file("rig.ini", read_rig),
        "poses": file("poses.csv", lambda _: captures.read_poses(folder)),
        "lens": file("camera.yaml", lambda _: lens_files.read_lens(folder)),
        "hand": file("hand.csv", lambda path: read_hand_track(path, 60)),
        "grasps": file("grasps.txt", lambda path: read_grasps(path, 60)),
        "pickle": file("low_dim_obs.pkl", lambda _: _columns(folder)),
        "r3d": file("take.r3d", read_source),
        **{name: member("take.r3d", name, read_source) for name in ("metadata", "rgbd/0.depth")},
        **{
            name: file(f"set/meta/{name}", lambda _: read_source(folder / "set"))
            for name in ("info.json", "episodes.jsonl")
        },
        "objects": text("a=1,2+3,4-5,6,7,8", lambda each: parse_prompts([each], 64, 48)),
        "boards": text("charuco:7x5:0.03:0.022:4x4_50", boards.parse_board),
        "conventions": text("tool=0,0,0.1,0,0,0,1", lambda each: Conventions.parse([each], {}).flange_from_tool),
    }
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY,) * 2)
    faults = {}
    for name, attempt in targets.items():
        for number in range(count):
            random.seed(f"{seed} {name} {number}")
            faulthandler.dump_traceback_later(SECONDS, exit=True)
            try:
                with suppress(OcrError, OSError):
                    attempt()
            except Exception as error:
                faults.setdefault(f"{name}: {type(error).__name__}", f"{number}: {error}"[:200])
    print(json.dumps(faults, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
