"""Corrections: an object pointed at again, in any frame. A plan keeps them, and they apply whenever it is taught."""

import re
from collections.abc import Mapping, Sequence

from ocr_rt.episodes.footage import Footage
from ocr_rt.errors import UsageError
from ocr_rt.plan.manifest import Fix
from ocr_rt.terminal.output import say

from .prompts import Prompt, parse_prompt

Fixed = Mapping[tuple[Footage, int], Sequence[Prompt]]  # by video and frame

_FORMS = "Write NAME=X,Y@FRAME, @EPISODE:FRAME or @CAMERA:EPISODE:FRAME. A box may stand for the point."


def merge_fixes(
    kept: Sequence[Fix], texts: Sequence[str], names: Sequence[str], episodes: Mapping[str, Footage]
) -> tuple[Fix, ...]:
    """A new fix replaces an older one of that object in that frame."""
    fixes = *kept, *(_parse(text, names, episodes) for text in texts)
    return tuple({(fix.name.casefold(), fix.video, fix.frame): fix for fix in fixes}.values())


def place_fixes(fixes: Sequence[Fix], names: Sequence[str], videos: Sequence[Footage]) -> Fixed:
    """A fix knows its video by content, so it survives a renamed file or sources in another order."""
    placed: dict[tuple[Footage, int], list[Prompt]] = {}
    for fix in fixes:
        name, video = _named(fix.name, names), next((each for each in videos if each.checksum == fix.video), None)
        if name and video:
            placed.setdefault((video, fix.frame), []).append(Prompt(name, fix.pixels))
        else:
            missing = "that video is not among the sources" if name else "there is no such object now"
            say(f"The plan keeps a fix of {fix.name!r} in frame {fix.frame}, which is not used: {missing}.")
    return placed


def _parse(text: str, names: Sequence[str], episodes: Mapping[str, Footage]) -> Fix:
    if not (match := re.fullmatch(r"(.*)@\s*(?:([^@]+?)\s*:\s*)?(\d{1,9})\s*", text)):
        raise UsageError(f"--fix {text!r} is not understood. {_FORMS}")
    episode, frame = match[2] or next(iter(episodes)), int(match[3])
    if (video := episodes.get(episode)) is None:
        first, last = next(iter(episodes)), next(reversed(list(episodes)))
        raise UsageError(f"--fix {text!r} names no episode that can be read, from {first} to {last}.")
    if frame >= video.frames:
        raise UsageError(f"--fix {text!r} is not in {video.path}, whose frames run from 0 to {video.frames - 1}.")
    prompt = parse_prompt("--fix", match[1], video.width, video.height)
    if not _named(prompt.name, names):
        raise UsageError(f"--fix {text!r} names no --object. Choose one of: {', '.join(names)}.")
    return Fix(name=prompt.name, pixels=prompt.pixels, video=video.checksum, frame=frame)


def _named(name: str, names: Sequence[str]) -> str | None:
    return next((each for each in names if each.casefold() == name.casefold()), None)
