"""A policy's successes on unseen layouts, with an interval."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
from scipy.stats import binomtest

from ocr_rt.control.loop import Loop, Pilot
from ocr_rt.engines.backend import Engine
from ocr_rt.errors import SafetyStop
from ocr_rt.pipeline import require_policy
from ocr_rt.plan.archive import Plan
from ocr_rt.sim.world import EVALUATION, World
from ocr_rt.terminal.output import progress


def score(
    name: str,
    plan: Plan,
    world: World,
    pilot: Pilot,
    reset: Callable[[], None],
    episodes: int,
    seed: int,
    disturb: bool = False,
) -> dict[str, object]:
    policy, successes = require_policy(plan.manifest)[0], 0
    limits = world.rig.limits.within(policy.habits.workspace) if policy.habits else None
    for episode in progress(range(episodes), name, episodes):
        world.reset(EVALUATION, seed, episode, disturb)
        reset()
        with suppress(SafetyStop):
            Loop(world.cameras, world.robot, world, policy.rate_hz, limits).run(
                pilot, lambda _: None, world.task.time_limit
            )
            successes += world.score()
    return share(successes, episodes) | {"held-back mm": policy.held_back_error}


def outputs(policy: Engine, given: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Of a policy whose inputs no pipeline makes."""
    for name, port in policy.inputs.items():
        port.upload(given[name])
    policy.run()
    return {name: port.download()[0].astype(float) for name, port in policy.outputs.items()}


def share(successes: int, episodes: int) -> dict[str, object]:
    interval = binomtest(successes, episodes).proportion_ci(method="wilson")
    return {"successes": successes, "of": episodes, "95% interval": f"{interval.low:.0%} to {interval.high:.0%}"}
