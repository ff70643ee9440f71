"""`ocr-rt info`: what a plan or a source holds."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.episodes.source import Source, open_source
from ocr_rt.errors import SourceError
from ocr_rt.plan.archive import looks_like_plan, read_plan
from ocr_rt.policy.columns import ACTION, STATE, VectorNames


def describe(path: Path) -> dict[str, Any]:
    if looks_like_plan(path):
        plan = read_plan(path)
        for name in plan.files:
            plan.files[name]  # reading verifies its checksum
        return {
            "kind": "plan",
            **plan.manifest.model_dump(mode="json"),
            "policy_is_stale": plan.manifest.policy_is_stale,
            "has_describer": "describer" in plan.graphs,
        }
    source = open_source(path, any_camera=True)
    return {
        "kind": source.catalogue.kind,
        "width": source.first.width,
        "height": source.first.height,
        "fps": source.first.fps,
        "has_depth": source.catalogue.has_depth,
        "cameras": list(source.catalogue.cameras),
        "sizes": _sizes(source),
        "names": {key: list(names) for key in (STATE, ACTION) if (names := source.catalogue.names.get(key))},
        "episodes": [{"index": index, "frames": each.first.frames} for index, each in source.episodes.items()],
    }


def _sizes(source: Source) -> dict[str, tuple[int, int]]:
    """The width and the height of each camera whose first episode can be read."""
    sizes = {source.cameras[0]: (source.first.width, source.first.height)}
    for camera in source.catalogue.cameras[1:]:
        with suppress(FileNotFoundError, SourceError):
            video = source.catalogue.open(next(iter(source.episodes)), [camera]).first
            sizes[camera] = video.width, video.height
    return sizes


def in_words(info: dict[str, Any]) -> str:
    return _plan_in_words(info) if info["kind"] == "plan" else _source_in_words(info)


def _source_in_words(info: dict[str, Any]) -> str:
    depth = "with" if info["has_depth"] else "no"
    lines = [
        f"Kind: {info['kind']}",
        f"Frames of {info['width']}x{info['height']} at {info['fps']:g} fps, {depth} depth.",
        f"Cameras: {_cameras(info['cameras'], info['sizes'])}",
        f"Episodes: {len(info['episodes'])}",
        f"Frames: {sum(episode['frames'] for episode in info['episodes'])}",
        *(f"{key}: {', '.join(names)}" for key, names in info["names"].items()),
    ]
    return "\n".join(lines)


def _cameras(names: list[str], sizes: dict[str, tuple[int, int]]) -> str:
    return ", ".join("{} ({}x{})".format(name, *sizes[name]) if name in sizes else name for name in names)


def _plan_in_words(info: dict[str, Any]) -> str:
    perception, policy, rig = info["perception"], info["policy"], info["rig"]
    trained = "{kind}, for {actions}, from {episodes} episodes at {rate_hz:g} Hz".format(**policy) if policy else "none"
    if policy and not policy["beats_standing_still"]:
        trained += " (no better than standing still)"
    sizes = dict.fromkeys(perception["cameras"], (perception["width"], perception["height"]))
    engines = [
        "{backend} on {device}: {taken}".format(taken=Shortcuts(**each["shortcuts"]), **each)
        + ("" if each["fidelity"] is None else f", fidelity {each['fidelity']}")
        for each in info["engines"]
    ]
    rows = {
        "Objects": ", ".join(perception["objects"]),
        "View": _cameras(perception["cameras"], sizes | perception["other_sizes"]),
        "Locator": perception["locator"],
        "Describer": perception["what"] + ("" if info["has_describer"] else " (stripped)"),
        "Appearance": policy["appearance"] if policy else "no policy",
        "Policy": trained + (" (out of date: run `ocr-rt train`)" if info["policy_is_stale"] else ""),
        "Action space": _action_space(policy["action_space"]) if policy else "none",
        "Instructions": "; ".join(policy["instructions"] if policy else ()) or "none",
        "Rig": f"{rig['robot']}, {'simulated: ' + rig['sim_task'] if rig['sim_task'] else 'real'}" if rig else "none",
        "Engines": "; ".join(engines) or "none built",
    }
    return "\n".join([f"A plan of format {info['format']}.", *(f"{name}: {value}" for name, value in rows.items())])


def _action_space(space: dict[str, Any]) -> str:
    return f"{space['kind']}, with {VectorNames(**space['names'])}" if space["names"] else space["kind"]
