"""The command line. A command's module is imported only when the command is called."""

import json
import logging
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ocr_rt.errors import OcrError, choose, needs_extra

_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}
app = typer.Typer(
    help="Object-centric robot policies in real time: record, teach, train, build, run.",
    no_args_is_help=True,
    **_PLAIN,
)
calibrate = typer.Typer(help="Calibrate a plan's networks.", no_args_is_help=True, **_PLAIN)
app.add_typer(calibrate, name="calibrate")

Engine = Annotated[Path, Option("--engine", help="The plan.")]
Backend = Annotated[str | None, Option(help="tensorrt or openvino. Default: the fastest here.")]
Task = Annotated[str, Option(help="The simulated task.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The seed of the random choices.")]
Episodes = Annotated[int, Option(min=1, help="How many simulated episodes.")]
Report = Annotated[Path | None, Option(help="Write the summary to this JSON file.")]
Steps = Annotated[int | None, Option(min=1, help="Gradient steps, in place of the default.")]
Exact = Annotated[bool, Option("--exact", help="Take no shortcut: describe every image whole, in FP32.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


@app.command()
def demo(
    task: Task = "rubbish-in-bin",
    folder: Annotated[Path, Option("--dir", help="Where the plan and the video go.")] = Path(),
    from_scratch: Annotated[bool, Option("--from-scratch", help="Record, teach and train first.")] = False,
    episodes: Episodes = 3,
    seed: Seed = 0,
    report: Report = None,
) -> None:
    """Run a trained policy in simulation, and leave its plan and a video."""
    with needs_extra("teach,sim"):
        from ocr_rt.export.demo import demo

        demo(task, folder, from_scratch, episodes, seed, report)


@app.command()
def record(
    output: Annotated[Path, Option("-o", "--output", help="A new folder, or a matching recording to add to.")],
    camera: Annotated[str, Option(help="sim or sim:VIEW.")] = "sim",
    robot: Annotated[str, Option(help="sim.")] = "sim",
    task: Task = "rubbish-in-bin",
    instruction: Annotated[str | None, Option(help="The task in words. Default: the task's own.")] = None,
    episodes: Episodes = 100,
    seed: Seed = 0,
) -> None:
    """Record demonstrations by the simulator's scripted expert."""
    kind, _, view = camera.partition(":")
    choose("--camera", kind, ["sim"])
    choose("--robot", robot, ["sim"])
    with needs_extra("sim"):
        from ocr_rt.commands.record import record

        record(output, task, view or "front", instruction, episodes, seed)


@app.command()
def teach(
    sources: Annotated[list[Path], Argument(help="Videos or recordings.")],
    output: Annotated[Path, Option("-o", "--output", help="The plan to write.")],
    objects: Annotated[
        list[str] | None, Option("--object", help="NAME=X,Y or NAME=X0,Y0,X1,Y1; once for each.")
    ] = None,
    frame: Annotated[int, Option(help="The frame of the first episode that the objects are pointed at in.")] = 0,
    locator: Annotated[str, Option(help="distilled, detect or track.")] = "distilled",
    what: Annotated[str, Option(help="liv, clip-rn50, or the path of LIV's model.pt.")] = "liv",
    sam: Annotated[str, Option(help="vit-b, vit-l, vit-h, or the path of one of Meta's checkpoints.")] = "vit-b",
    labels: Annotated[int | None, Option(min=2, max=2000, help="Frames to label, in place of the default.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
    fixes: Annotated[
        list[str] | None,
        Option("--fix", help="NAME=X,Y@FRAME or @EPISODE:FRAME, where it went wrong. The plan keeps it."),
    ] = None,
    forget_fixes: Annotated[bool, Option("--forget-fixes", help="Drop the fixes that the plan has kept.")] = False,
) -> None:
    """Point at the objects that matter, and get a plan that finds and describes them."""
    with needs_extra("teach"):
        from ocr_rt.export.teaching.teach import teach

    teach(sources, output, objects or [], frame, locator, what, sam, labels, steps, seed, fixes or [], forget_fixes)


@app.command()
def encode(
    source: Annotated[Path, Argument(help="A video or a recording.")],
    engine: Engine,
    output: Annotated[Path, Option("-o", "--output", help="A new folder.")],
    every: Annotated[int, Option(min=1, help="Encode one frame in this many.")] = 1,
    backend: Backend = None,
    exact: Exact = False,
) -> None:
    """Write a source's masks, slot vectors and an overlay video."""
    from ocr_rt.commands.encode import encode

    encode(source, engine, output, every, backend, exact)


@app.command()
def train(
    demos: Annotated[list[Path], Argument(help="Recordings.")],
    engine: Engine,
    policy: Annotated[str, Option(help="attention or mlp.")] = "attention",
    exclude: Annotated[str, Option(help="Episodes to leave out, as 3,7,10-12.")] = "",
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Train a policy on demonstrations, and add it to the plan."""
    with needs_extra("teach"):
        from ocr_rt.export.training.train import train

    train(demos, engine, policy, exclude, steps, seed)


@app.command()
def build(
    engine: Engine,
    backend: Backend = None,
    precision: Annotated[
        str | None, Option(help="int8, bf16, int16 or fp32. Default: the fastest that passes.")
    ] = None,
    reuse: Annotated[bool, Option(help="Let an image that has hardly changed keep its vector.")] = True,
) -> None:
    """Build the plan's engines for this machine, with the shortcuts that pass a check against FP32."""
    from ocr_rt.commands.build import build

    build(engine, backend, precision, reuse)


@app.command()
def run(
    engine: Engine,
    camera: Annotated[str | None, Option(help="sim, sim:VIEW or a video file.")] = None,
    robot: Annotated[str | None, Option(help="sim or none.")] = None,
    backend: Backend = None,
    rate: Annotated[float | None, Option(help="Hz. Default: the demonstrations', or the file's.")] = None,
    episodes: Episodes = 1,
    seed: Seed = 0,
    disturb: Annotated[bool, Option("--disturb", help="In simulation, move the target during the reach.")] = False,
    report: Report = None,
    exact: Exact = False,
) -> None:
    """Loop from camera to slots to policy to robot, at a fixed rate."""
    from ocr_rt.commands.run import run

    run(engine, camera, robot, backend, rate, episodes, seed, disturb, report, exact)


@calibrate.command()
def int8(
    source: Annotated[Path, Argument(help="A video or a recording of the task.")],
    engine: Engine,
    backend: Backend = None,
    frames: Annotated[int, Option(min=1, max=500, help="How many to calibrate on.")] = 24,
) -> None:
    """Make INT8 networks, and use those that pass the check against FP32."""
    with needs_extra("teach"):
        from ocr_rt.calibration.int8 import calibrate_int8

    calibrate_int8(source, engine, backend, frames)


@app.command()
def info(path: Annotated[Path, Argument(help="A plan, a video or a recording.")], as_json: Json = False) -> None:
    """Say what a plan or a source holds."""
    from ocr_rt.commands.info import describe, in_words

    print(json.dumps(describe(path), indent=2) if as_json else in_words(describe(path)))


def main(program: typer.Typer = app) -> None:
    """Runs a program so that errors are messages, and so that a signal unwinds it, which stops the arm."""
    for stop in signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    log = logging.getLogger("ocr_rt")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    try:
        program()
    except (OcrError, OSError) as error:
        sys.exit(f"Error: {error}")


def main_of(command: Callable[..., None]) -> None:
    """Runs one function as a program of its own."""
    program = typer.Typer(**_PLAIN)
    program.command()(command)
    main(program)
