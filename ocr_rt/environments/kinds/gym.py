"""`--robot gym:[MODULE:]ID[,KEY=VALUE...]`: any registered Gymnasium environment, with those keywords for it."""

from contextlib import ExitStack, closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from ocr_rt.control.environment import RunOptions
from ocr_rt.environments.gymnasium import GymEnvironment
from ocr_rt.errors import SetupError, UsageError, needs_extra
from ocr_rt.plan.archive import Plan

with needs_extra("gym"):
    import gymnasium


def open_environment(stack: ExitStack, options: RunOptions, plan: Plan | None) -> GymEnvironment:
    options.take_only()
    return GymEnvironment(stack.enter_context(closing(_make(options.which))), options, plan)


def record(folder: Path, options: RunOptions) -> int:
    with ExitStack() as stack:
        return open_environment(stack, options, None).record(folder)


def _make(which: str) -> Any:
    name, *settings = which.split(",")
    module, _, identifier = name.rpartition(":")
    try:
        _register(module, identifier)
        if identifier not in gymnasium.registry:
            raise UsageError(
                f"Gymnasium has no environment {identifier!r}. For your own, give gym:MODULE:ID, with the module that "
                f"registers it. Or choose one of: {', '.join(gymnasium.registry)}."
            )
        spec = gymnasium.registry[identifier]
        return gymnasium.make(identifier, **_usual_keywords(spec) | dict(map(_keyword, settings)))
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise SetupError(f"--robot gym:{name} cannot be loaded: {error}. Install it, or set PYTHONPATH.") from error
    except (TypeError, gymnasium.error.Error) as error:
        raise UsageError(f"--robot gym:{which} cannot be made: {error}") from error


def _register(module: str, identifier: str) -> None:
    """LeRobot's environments are registered by the package that their namespace names."""
    namespace = identifier.rpartition("/")[0]
    if module:
        import_module(module)
    elif identifier not in gymnasium.registry and namespace.isidentifier() and find_spec(namespace):
        import_module(namespace)


def _usual_keywords(spec: Any) -> dict[str, object]:
    """Those that give pixels. LeRobot's environments observe the simulator's truth unless they are told otherwise."""
    keywords: dict[str, object] = {"obs_type": "pixels_agent_pos"} if "obs_type" in spec.kwargs else {}
    entry = spec.entry_point
    creator = gymnasium.envs.registration.load_env_creator(entry) if isinstance(entry, str) else entry
    if "rgb_array" in getattr(creator, "metadata", {}).get("render_modes", ()):
        keywords["render_mode"] = "rgb_array"
    return keywords


def _keyword(setting: str) -> tuple[str, object]:
    key, equals, value = setting.partition("=")
    try:
        if equals:
            return key.strip(), yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise UsageError(f"{setting!r} in --robot is not KEY=VALUE, with a word, a number, true or false.")
