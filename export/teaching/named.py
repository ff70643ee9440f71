"""Turning the objects that were named in words into boxes, at the start of each episode that is labelled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ocr_rt.episodes.footage import Footage
from ocr_rt.errors import UsageError
from ocr_rt.terminal.output import progress

from .fixes import Fixed
from .prompts import Prompt


class Doubtful(UsageError):
    def __init__(self, places: Sequence[tuple[str, str, int]]) -> None:
        """Each is an object's name, an episode as --fix takes it, and a frame."""
        self.places = places
        lines = (f"\n  {name!r} in episode {at}: --fix {name}=X,Y@{at}:{frame}" for name, at, frame in places)
        super().__init__(
            "The detector is not sure of these. Point at each, or name what else is in view with --distractor."
            + "".join(lines)
        )


def find_named(
    prompts: Sequence[Prompt],
    starts: Sequence[tuple[Footage, int]],
    fixed: Fixed,
    episodes: Mapping[str, Footage],
    detector: str,
    distractors: Sequence[str],
) -> tuple[list[Prompt], Fixed]:
    """The prompts for the first of `starts`, each now with pixels; and those for the others. A fix stands in for the
    detector: in the first episode on that very frame, and elsewhere on any."""
    if not (named := [prompt for prompt in prompts if prompt.words]):
        return list(prompts), {}
    from .naming import Namer, sightings  # transformers' detectors take seconds to import

    namer, words = Namer(detector), [prompt.words for prompt in named]
    frames = (next(video.read([frame])) for video, frame in progress(starts, "Finding objects by name", len(starts)))
    seen, unmatched = sightings((namer.candidates(rgb, words) for rgb in frames), words, distractors)
    if unmatched:
        raise UsageError(f"Nothing in these frames matches {unmatched[0]!r}. Try other words, or point at it.")
    numbers, doubts = {video: number for number, video in episodes.items()}, []
    found = {start: list[Prompt]() for start in starts}
    for start, some in zip(starts, seen, strict=True):
        mended = (place for place in fixed if place == start or (place[0] == start[0] and start != starts[0]))
        pointed = {prompt.name for place in mended for prompt in fixed[place]}
        for prompt, sighting in zip(named, some, strict=True):
            if prompt.name not in pointed:
                found[start].append(replace(prompt, pixels=sighting.box))
                doubts += [(prompt.name, numbers[start[0]], start[1])] * (not sighting.sure)
    if doubts:
        raise Doubtful(doubts)
    first = {prompt.name: prompt for prompt in (*fixed.get(starts[0], ()), *found.pop(starts[0]))}
    pointed_at = [replace(first[each.name], frame=each.frame) if each.words else each for each in prompts]
    return pointed_at, {start: some for start, some in found.items() if some}
