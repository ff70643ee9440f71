"""A policy's successes on unseen layouts, with an interval."""

from collections.abc import Callable, Mapping

import numpy as np

from ocr_rt.control.environment import RunOptions, Scene
from ocr_rt.control.episodes import EpisodeRunner
from ocr_rt.control.report import wilson_interval
from ocr_rt.engines.backend import Engine
from ocr_rt.environments.kinds.sim import SimEnvironment
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.inference import Policy
from ocr_rt.sim.world import World


def score(
    plan: Plan,
    pipeline: Pipeline,
    world: World,
    options: RunOptions,
    policy: Policy | None = None,
    reset: Callable[[], None] = lambda: None,
) -> dict[str, object]:
    """Of the `pipeline`'s policy, or of one that takes its place. `reset` is called before each episode."""

    class Environment(SimEnvironment):
        def begin(self, episode: int) -> Scene:
            reset()
            return super().begin(episode)

    trained = plan.manifest.require_policy()
    views = dict(zip(plan.manifest.perception.cameras, world.cameras, strict=True))
    runner = EpisodeRunner(pipeline, Environment(world, views, options, plan), trained.rate_hz, policy)
    runner.run(options.episodes)
    return share(runner.report()["successes"], options.episodes) | {"held-back mm": trained.held_back_error}


def outputs(policy: Engine, given: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Of a policy whose inputs no pipeline makes."""
    for name, port in policy.inputs.items():
        port.upload(given[name])
    policy.run()
    return {name: port.download()[0].astype(float) for name, port in policy.outputs.items()}


def share(successes: int, episodes: int) -> dict[str, object]:
    low, high = wilson_interval(successes, episodes)
    return {"successes": successes, "of": episodes, "95% interval": f"{low:.0%} to {high:.0%}"}
