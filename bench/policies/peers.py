"""A blind replay: what a task gives to a robot that repeats a demonstration without looking."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from ocr_rt import cli
from ocr_rt.control.environment import RunOptions
from ocr_rt.environments import find_kind
from ocr_rt.episodes.source import open_source
from ocr_rt.policy.columns import ACTION
from ocr_rt.terminal.program import main_of


def successes(demonstrations: Path, options: RunOptions) -> int:
    """On the layouts that `run` has for that seed. The demonstrations take turns, and each is played to its end."""
    recorded = [episode.columns()[ACTION] for episode in open_source(demonstrations).episodes.values()]
    count = 0
    with ExitStack() as stack:
        environment = find_kind(options.robot).open_environment(stack, options, None)
        simulation = environment.simulation
        for episode in range(options.episodes):
            environment.begin(episode)
            for action in recorded[episode % len(recorded)]:
                simulation.command(action, lifetime=0)
                simulation.sleep_until(0)
                if simulation.is_over:
                    break
            count += bool(environment.verdict())
    return count


def replay(
    demonstrations: Path,
    robot: Annotated[str, Option(help="metaworld:TASK or gym:ID.")],
    episodes: cli.Episodes = 50,
    seed: cli.Seed = 0,
) -> None:
    """Print how many episodes a blind replay of the demonstrations succeeds in."""
    print(successes(demonstrations, RunOptions(robot, episodes=episodes, seed=seed)))


if __name__ == "__main__":
    main_of(replay)
