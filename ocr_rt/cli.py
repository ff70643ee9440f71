"""The command line. A command's module is imported only when the command is called."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ocr_rt.errors import needs_extra
from ocr_rt.terminal.program import PLAIN, run_program

app = typer.Typer(
    help="Object-centric robot policies in real time: record, teach, train, build, run.",
    no_args_is_help=True,
    **PLAIN,
)
calibrate = typer.Typer(help="Calibrate a rig, a camera or a plan's networks.", no_args_is_help=True, **PLAIN)
app.add_typer(calibrate, name="calibrate")
sim = typer.Typer(help="The simulator.", no_args_is_help=True, **PLAIN)
app.add_typer(sim, name="sim")
export = typer.Typer(help="Write a plan in the form that another program takes.", no_args_is_help=True, **PLAIN)
app.add_typer(export, name="export")

Engine = Annotated[Path, Option("--engine", help="The plan.")]
Backend = Annotated[str | None, Option(help="tensorrt, torch or openvino. Default: the fastest here.")]
Task = Annotated[str, Option(help="The simulated task.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The seed of the random choices.")]
Episodes = Annotated[int, Option(min=1, help="How many episodes.")]
Report = Annotated[Path | None, Option(help="Write the summary to this JSON file.")]
Steps = Annotated[int | None, Option(min=1, help="Gradient steps, in place of the default.")]
Exact = Annotated[bool, Option("--exact", help="Take no shortcut: describe every image whole, in FP32.")]
Cameras = Annotated[
    list[str] | None,
    Option("--camera", help="sim[:VIEW], realsense[:SERIAL], webcam[:N] or a file; once for each. Default: the rig's."),
]
Views = Annotated[list[str] | None, Option("--camera", help="Which of a data set's cameras; once for each.")]
RigFile = Annotated[Path | None, Option(help="The rig file, from `ocr-rt calibrate rig`.")]
Yes = Annotated[bool, Option("--yes", help="Do not ask before the first motion.")]
Ray = Annotated[str | None, Option(help="HOST:PORT of a Ray cluster to spread the episodes over.")]
View = Annotated[bool, Option("--view", help="Watch it in Rerun.")]
ViewFile = Annotated[Path | None, Option(help="Write what Rerun would show to this new .rrd file.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


@app.command()
def demo(
    task: Annotated[str, Option(help="A task of our simulator, or metaworld:TASK-v3.")] = "rubbish-in-bin",
    folder: Annotated[Path, Option("--dir", help="Where the plan and the video go.")] = Path(),
    from_scratch: Annotated[bool, Option("--from-scratch", help="Record, teach and train first.")] = False,
    episodes: Episodes = 3,
    seed: Seed = 0,
    report: Report = None,
    view: View = False,
) -> None:
    """Run a trained policy in simulation, and leave its plan and a video."""
    with needs_extra("teach,sim"):
        from ocr_rt.commands.demo import demo
        from ocr_rt.control.environment import RunOptions

        demo(folder, RunOptions(task=task, episodes=episodes, seed=seed), from_scratch, report, view)


@app.command()
def record(
    output: Annotated[Path, Option("-o", "--output", help="A new folder, or a matching recording to add to.")],
    cameras: Cameras = None,
    robot: Annotated[str, Option(help="franka:HOST; or for a scripted expert sim, metaworld:TASK or gym:ID.")] = "sim",
    rig: RigFile = None,
    task: Task = "rubbish-in-bin",
    instruction: Annotated[str, Option(help="The task in words. In simulation, by default, the task's own.")] = "",
    episodes: Episodes = 100,
    control: Annotated[str, Option(help="keyboard, spacemouse, or guide for a hand on the arm.")] = "keyboard",
    rate: Annotated[float | None, Option(help="Frames a second. Default: 10, or an environment's.")] = None,
    seed: Seed = 0,
    clumsy: Annotated[bool, Option("--clumsy", help="In simulation: pause, overshoot, regrasp and lag.")] = False,
    fluent: Annotated[bool, Option("--fluent", help="In simulation: curve, and never pause.")] = False,
    yes: Yes = False,
) -> None:
    """Record demonstrations."""
    from ocr_rt.control.environment import RunOptions
    from ocr_rt.environments import record
    from ocr_rt.terminal.output import say

    options = RunOptions(
        robot=robot,
        cameras=cameras or (),
        rig=rig,
        rate_hz=rate,
        instruction=instruction,
        episodes=episodes,
        seed=seed,
        yes=yes,
        task=task,
        control=control,
        clumsy=clumsy,
        fluent=fluent,
    )
    say(f"{output} holds {record(output, options)} episodes.")


@app.command()
def teach(
    sources: Annotated[list[Path], Argument(help="Videos, folders of images, recordings or data sets.")],
    output: Annotated[Path, Option("-o", "--output", help="The plan to write.")],
    objects: Annotated[
        list[str] | None,
        Option(
            "--object",
            help='NAME=X,Y, NAME=X0,Y0,X1,Y1 or NAME="words"; once for each. With none, pick them in a browser.',
        ),
    ] = None,
    frame: Annotated[int, Option(help="The frame of the first episode that the objects are pointed at in.")] = 0,
    locator: Annotated[str, Option(help="distilled, detect or track.")] = "distilled",
    what: Annotated[str, Option(help="liv, clip-rn50, vip, or the path of LIV's or VIP's model.pt.")] = "liv",
    sam: Annotated[str, Option(help="vit-b, vit-l, vit-h, or the path of one of Meta's checkpoints.")] = "vit-b",
    labels: Annotated[int | None, Option(min=2, max=2000, help="Frames to label, in place of the default.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
    fixes: Annotated[
        list[str] | None,
        Option("--fix", help="NAME=X,Y@FRAME or @EPISODE:FRAME, where it went wrong. The plan keeps it."),
    ] = None,
    forget_fixes: Annotated[bool, Option("--forget-fixes", help="Drop the fixes that the plan has kept.")] = False,
    detector: Annotated[str, Option(help="For words: grounding-dino, owl-vit or a folder.")] = "grounding-dino",
    distractors: Annotated[
        list[str] | None, Option("--distractor", help="Words for something else in view; once for each.")
    ] = None,
    cameras: Views = None,
    ray: Ray = None,
) -> None:
    """Point at the objects that matter, and get a plan that finds and describes them."""
    with needs_extra("teach"):
        from ocr_rt.export.teaching.teach import TeachOptions, teach

    def print_command(picked: Sequence[str], number: int) -> None:
        words = "ocr-rt", *sys.argv[1:], f"--frame={number}", *(f"--object={each}" for each in picked)
        print(f"To teach the same again:\n{shlex.join(words)}", flush=True)

    options = TeachOptions(
        objects=objects or (),
        frame=frame,
        cameras=cameras or (),
        locator=locator,
        what=what,
        sam=sam,
        detector=detector,
        distractors=distractors or (),
        fixes=fixes or (),
        forget_fixes=forget_fixes,
        labels=labels,
        steps=steps,
        seed=seed,
        ray=ray,
    )
    teach(sources, output, options, on_picked=print_command)


@app.command()
def encode(
    source: Annotated[Path, Argument(help="A video, a folder of images, a recording or a data set.")],
    engine: Engine,
    output: Annotated[Path, Option("-o", "--output", help="A new folder.")],
    every: Annotated[int, Option(min=1, help="Encode one frame in this many.")] = 1,
    backend: Backend = None,
    exact: Exact = False,
    cameras: Views = None,
    ray: Ray = None,
) -> None:
    """Write a source's masks, slot vectors and an overlay video."""
    from ocr_rt.commands.encode import encode

    encode(source, engine, output, every, backend, exact, cameras or [], ray)


@app.command()
def train(
    demos: Annotated[
        list[Path], Argument(help="Recordings, LeRobot or RLBench data sets, or a person filmed with depth.")
    ],
    engine: Engine,
    policy: Annotated[str | None, Option(help="attention, mlp or diffusion. Default: what suits the data.")] = None,
    exclude: Annotated[str, Option(help="Episodes to leave out, as 3,7,10-12.")] = "",
    actions: Annotated[
        str | None, Option(help="keyframes, steps, joints or native. A person's: two-step, one-step or steps.")
    ] = None,
    inputs: Annotated[str | None, Option(help="slots or points. Default: what suits the data.")] = None,
    appearance: Annotated[
        str | None,
        Option(help="Where it takes objects' looks from: student, describer or none. Default: student."),
    ] = None,
    pre_grasp: Annotated[bool, Option(help="For a person: come straight down to a grasp.")] = True,
    declare: Annotated[list[str] | None, Option(help="KEY=VALUE: what another lab's numbers mean.")] = None,
    crop: Annotated[bool, Option(help="Also learn from random crops of the image and its masks.")] = True,
    what: Annotated[str | None, Option(help="For several instructions: the path that `teach --what` had.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Train a policy on demonstrations, and add it to the plan."""
    with needs_extra("teach"):
        from ocr_rt.export.training.options import TrainOptions
        from ocr_rt.export.training.train import train

    options = TrainOptions(
        head=policy,
        actions=actions,
        inputs=inputs,
        appearance=appearance,
        pre_grasp=pre_grasp,
        exclude=exclude,
        declare=declare or (),
        crop=crop,
        what=what,
        steps=steps,
        seed=seed,
    )
    train(demos, engine, options)


@app.command()
def build(
    engine: Engine,
    backend: Backend = None,
    precision: Annotated[
        str | None, Option(help="int8, bf16, fp16, int16 or fp32. Default: the fastest that passes.")
    ] = None,
    reuse: Annotated[bool, Option(help="Let an image that has hardly changed keep its vector.")] = True,
    strip: Annotated[bool, Option("--strip", help="Keep only what the policy reads. It needs -o.")] = False,
    output: Annotated[Path | None, Option("-o", "--output", help="Write a copy, and leave the plan alone.")] = None,
) -> None:
    """Build the plan's engines for this machine, with the shortcuts that pass a check against FP32."""
    from ocr_rt.commands.build import build

    build(engine, backend, precision, reuse, strip, output)


@app.command()
def run(
    engine: Engine,
    cameras: Cameras = None,
    robot: Annotated[
        str | None, Option(help="sim, metaworld:TASK, gym:ID, none, or for a real arm franka:HOST.")
    ] = None,
    rig: RigFile = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Read the arm and show targets, and move nothing.")] = False,
    yes: Yes = False,
    backend: Backend = None,
    rate: Annotated[float | None, Option(help="Hz. Default: the demonstrations', or the camera's.")] = None,
    instruction: Annotated[str, Option(help="One of those that the policy was trained on.")] = "",
    episodes: Episodes = 1,
    seed: Seed = 0,
    disturb: Annotated[bool, Option("--disturb", help="In simulation, move the target during the reach.")] = False,
    report: Report = None,
    video: Annotated[Path | None, Option(help="In a simulator, write the episodes to this .mp4 file.")] = None,
    log: Annotated[Path | None, Option(help="Keep a flight log in this folder.")] = None,
    log_size: Annotated[int, Option(min=1, help="Megabytes, past which the log's oldest part is deleted.")] = 2000,
    exact: Exact = False,
    view: View = False,
    view_file: ViewFile = None,
) -> None:
    """Loop from camera to slots to policy to robot, at a fixed rate."""
    from ocr_rt.commands.run import Outputs, run
    from ocr_rt.control.environment import RunOptions

    options = RunOptions(
        robot=robot,
        cameras=cameras or (),
        rig=rig,
        rate_hz=rate,
        instruction=instruction,
        episodes=episodes,
        seed=seed,
        dry_run=dry_run,
        yes=yes,
        disturb=disturb,
    )
    run(engine, options, Outputs(report, video, log, log_size, view, view_file), backend, exact)


@app.command("serve")
def serve_plan(
    engine: Engine,
    host: Annotated[str, Option(help="Any but a loopback address needs a key, in OCR_RT_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    backend: Backend = None,
) -> None:
    """Answer openpi's clients with the plan's actions."""
    from ocr_rt.commands.serve import serve

    serve(engine, host, port, backend)


@export.command()
def lerobot(engine: Engine, output: Annotated[Path, Option("-o", "--output", help="A new folder.")]) -> None:
    """Write the folder that LeRobot's --policy.path takes."""
    from ocr_rt.plan.archive import read_plan
    from ocr_rt.serving.lerobot import export_for_lerobot
    from ocr_rt.terminal.output import say

    export_for_lerobot(read_plan(engine), output)
    say(f"Wrote {output}. With lerobot_policy_ocr_rt installed, give LeRobot: --policy.path={output}")


@app.command("view")
def view_log(
    log: Annotated[Path, Argument(help="A flight log or a recording.")], engine: Engine, view_file: ViewFile = None
) -> None:
    """Watch a flight log in Rerun."""
    from ocr_rt.commands.view import view

    view(log, engine, view_file)


@sim.command()
def serve(
    task: Task = "rubbish-in-bin", host: Annotated[str, Option(help="A loopback address.")] = "127.0.0.1"
) -> None:
    """Serve a task's scene over libfranka's protocol, on loopback."""
    with needs_extra("sim"):
        from ocr_rt.sim.server import serve

    serve(task, host)


@calibrate.command("rig")
def make_rig(
    output: Annotated[Path, Option("-o", "--output", help="The rig file to make.")],
    robot: Annotated[str, Option(help="franka:HOST. It is only read.")],
    cameras: Annotated[list[str], Option("--camera", help="realsense[:SERIAL] or webcam[:N]; once for each.")],
) -> None:
    """Make a rig file, by guiding the arm to the table, the workspace's corners and its home."""
    from ocr_rt.calibration.rig import make_rig

    make_rig(output, robot, cameras)


@calibrate.command()
def hand_eye(
    folder: Annotated[Path, Argument(help="Images, camera.yaml and poses.csv. With --robot, where they are put.")],
    setup: Annotated[str, Option(help="eye-in-hand or eye-to-hand.")],
    board: Annotated[str, Option(help="chessboard:9x6:0.0236, apriltag:36h11:0.048, charuco:7x5:0.03:0.022:4x4_50.")],
    rig: Annotated[Path | None, Option(help="A rig file to store the result in.")] = None,
    camera: Annotated[str | None, Option(help="Which of the rig's cameras, if it has several.")] = None,
    robot: Annotated[str | None, Option(help="franka:HOST, to capture live while you guide the arm.")] = None,
    as_json: Json = False,
) -> None:
    """Find where a camera is: on the hand, or in the base's frame."""
    from ocr_rt.calibration.hand_eye import calibrate_hand_eye

    result = calibrate_hand_eye(folder, setup, board, rig, camera, robot)
    print(json.dumps(result.as_json(), indent=2) if as_json else result)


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
def info(path: Annotated[Path, Argument(help="A plan or a source.")], as_json: Json = False) -> None:
    """Say what a plan or a source holds."""
    from ocr_rt.commands.info import describe, in_words

    print(json.dumps(describe(path), indent=2) if as_json else in_words(describe(path)))


@app.command()
def doctor(
    robot: Annotated[str | None, Option(help="franka:HOST, to read it too. Otherwise none is contacted.")] = None,
    as_json: Json = False,
) -> None:
    """Say what this machine has, and how to get what it lacks."""
    from ocr_rt.commands.doctor import examine

    findings = list(examine(robot))
    print(json.dumps([vars(each) for each in findings], indent=2) if as_json else "\n".join(map(str, findings)))


def main() -> None:
    run_program(app)
