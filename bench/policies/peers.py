"""What our policy is set beside, on the layouts that `run` has for the same seed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from ocr_rt import cli
from ocr_rt.control.environment import RunOptions
from ocr_rt.environments import find_kind
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import choose
from ocr_rt.policy.columns import ACTION
from ocr_rt.terminal.program import main_of

TIME_GIVEN = {"replay": 0, "cnn": 1, "act": 3}  # times our `teach` and `train`
Look = Callable[[], tuple[np.ndarray, np.ndarray]]  # gives the picture and the robot's state
Peer = Callable[[Look], Iterator[np.ndarray]]  # gives one episode's actions


def blind_replay(demonstrations: Path) -> Peer:
    """The demonstrations take turns, and each is played to its end without a look."""
    episodes = open_source(demonstrations).episodes.values()
    recorded = cycle([episode.columns()[ACTION] for episode in episodes if episode.columns])
    return lambda look: iter(next(recorded))


def successes(peer: Peer, options: RunOptions) -> int:
    count = 0
    with ExitStack() as stack:
        environment = find_kind(options.robot).open_environment(stack, options, None)
        simulation, (camera,) = environment.simulation, environment.cameras.values()
        for episode in range(options.episodes):
            seconds = environment.begin(episode).seconds
            for action in peer(lambda: (camera.newest().rgb, simulation.state())):
                simulation.command(action, lifetime=0)
                simulation.sleep_until(0)
                if simulation.is_over or simulation.now() >= seconds:
                    break
            count += bool(environment.verdict())
    return count


def score(
    kind: Annotated[str, Argument(help="replay, cnn or act.")],
    demonstrations: Path,
    robot: Annotated[str, Option(help="metaworld:TASK or gym:ID.")],
    episodes: cli.Episodes = 50,
    seed: cli.Seed = 0,
    seconds: Annotated[float, Option(help="That it trains for.")] = 600,
    weights: Annotated[Path, Option(help="Where it is kept; it is not trained again.")] = Path("peer.pt"),
) -> None:
    """Train a peer on the demonstrations, and print how many episodes it succeeds in."""
    if choose("KIND", kind, TIME_GIVEN) == "replay":
        peer = blind_replay(demonstrations)
    else:
        from .pixel_training import trained  # torch

        peer = trained(kind, demonstrations, seconds, weights)
    print(successes(peer, RunOptions(robot, episodes=episodes, seed=seed)))


if __name__ == "__main__":
    main_of(score)
