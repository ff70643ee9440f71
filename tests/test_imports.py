"""Imports point one way, as docs/architecture.md lists the packages."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imports_of(path):
    """Wherever they stand in the file. `export` and `calibration` are installed inside `ocr_rt`."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    package = package if package.startswith("ocr_rt") else f"ocr_rt.{package}"
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def part_of(name):
    """One of our packages or loose modules, or another library."""
    words = name.split(".")
    return words[1] if words[0] == "ocr_rt" and len(words) > 1 else words[0]


@pytest.fixture(scope="module")
def uses():
    uses = {}
    for folder in "ocr_rt", "export", "calibration":
        for path in (ROOT / folder).rglob("*.py"):
            part = part_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
            uses.setdefault(part, set()).update(set(map(part_of, imports_of(path))) - {part})
    return uses


def users_of(part, uses):
    return {user for user, used in uses.items() if part in used}


def test_there_is_no_circle(uses):
    order = list(TopologicalSorter(uses).static_order())
    assert order.index("policy") < order.index("pipeline") < order.index("control") < order.index("environments")


def test_only_the_command_line_imports_commands(uses):
    assert users_of("commands", uses) == {"cli"}


def test_the_runtime_keeps_torch_in_two_places_and_never_imports_what_makes_plans(uses):
    assert users_of("torch", uses) <= {"export", "calibration", "engines", "perception"}  # its back end, and `track`
    assert users_of("export", uses) | users_of("calibration", uses) <= {"cli", "commands", "export", "calibration"}


def test_only_environments_know_a_robots_driver_or_a_simulator(uses):
    assert not {"robots", "sim", "environments"} & (uses["policy"] | uses["pipeline"] | uses["plan"])
    assert not {"sim", "environments", "franky", "mujoco", "gymnasium"} & uses["control"]
