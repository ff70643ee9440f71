"""The objects that a user points at, and their masks on the reference frame."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ocr_rt import _kernels
from ocr_rt.episodes.footage import Footage
from ocr_rt.errors import UsageError, choose
from ocr_rt.perception.sam import Sam
from ocr_rt.perception.slots import masks_of
from ocr_rt.perception.spec import MAX_OBJECTS

_FORMS = "Write NAME=X,Y for a point or NAME=X0,Y0,X1,Y1 for a box, in pixels from the top left."
_WORDS = r"\b(?!nan\b|inf\b)[^\W\d_]{2}"


@dataclass(frozen=True)
class Prompt:
    name: str
    pixels: tuple[float, ...]  # x, y or x0, y0, x1, y1; none for one that is named in words, until it is found
    words: str = ""
    parts: tuple[tuple[bool, tuple[float, ...]], ...] = ()  # whether each is added or taken away, and its pixels
    frame: int = 0  # of its camera's first episode, that it is pointed at in


Masks = dict[tuple[bool, tuple[float, ...]], np.ndarray]  # of one frame, by part


def prompts_by_camera(texts: Sequence[str], views: Mapping[str, Footage], frame: int = 0) -> dict[str, list[Prompt]]:
    """NAME=X,Y is in that `frame` of the first camera, NAME=X,Y@CAMERA in that camera, and NAME=X,Y@CAMERA:FRAME in a
    frame of its own. Words serve for all. Each camera's are in the first's order."""
    places = [_place(text, views, frame) for text in texts]
    prompts = dict[str, list[Prompt]]()
    for camera, view in views.items():
        own = [(text, number) for text, where, number in places if where == camera]
        parsed = parse_prompts([text for text, _ in own], view.width, view.height) if own or not prompts else []
        some = {
            prompt.name.casefold(): replace(prompt, frame=frame if prompt.words else number)
            for prompt, (_, number) in zip(parsed, own, strict=True)
        }
        first = next(iter(prompts.values()), list(some.values()))
        some = {prompt.name.casefold(): prompt for prompt in first if prompt.words} | some
        if set(some) != {prompt.name.casefold() for prompt in first}:
            raise UsageError(
                f"Point at the same objects in the camera {camera!r} too, as --object NAME=X,Y@{camera}. For one that "
                f"is out of its view in frame {frame}, write NAME=X,Y@{camera}:FRAME."
            )
        prompts[camera] = [replace(some[prompt.name.casefold()], name=prompt.name) for prompt in first]
    return prompts


def _place(text: str, views: Mapping[str, Footage], frame: int) -> tuple[str, str, int]:
    """The text before its @, the camera and the frame."""
    name, equals, place = text.rpartition("=")
    pixels, at, camera = place.partition("@")
    if camera.strip() not in views and (with_frame := re.fullmatch(r"(.*):\s*(\d{1,9})\s*", camera)):
        camera, frame = with_frame[1], int(with_frame[2])
    camera = choose(f"In --object {text!r}, the camera", camera.strip(), views) if at else next(iter(views))
    if frame >= (view := views[camera]).frames:
        raise UsageError(f"--object {text!r} is not in {view.path}, whose frames run from 0 to {view.frames - 1}.")
    return name + equals + pixels, camera, frame


def parse_prompts(texts: Sequence[str], width: int, height: int) -> list[Prompt]:
    if not 1 <= len(texts) <= MAX_OBJECTS:
        raise UsageError(f"Give --object from 1 to {MAX_OBJECTS} times, not {len(texts)}. {_FORMS}")
    prompts = [_in_words(text) or _with_parts(text, width, height) for text in texts]
    names = [prompt.name.casefold() for prompt in prompts]
    for prompt, name in zip(prompts, names, strict=True):
        if names.count(name) > 1:
            raise UsageError(f"Two objects are named {prompt.name!r}. Give each its own name.")
    return prompts


def _in_words(text: str) -> Prompt | None:
    name, _, words = (part.strip().strip("\"'") for part in text.rpartition("="))
    return Prompt(name, (), words) if name and re.search(_WORDS, words, re.IGNORECASE) else None


def _with_parts(text: str, width: int, height: int) -> Prompt:
    name, equals, place = text.rpartition("=")
    first, *rest = re.split(r"(?<=\d)\s*([+-])", place)
    whole, *parts = (parse_prompt("--object", name + equals + each, width, height) for each in (first, *rest[1::2]))
    return replace(whole, parts=tuple((sign == "+", part.pixels) for sign, part in zip(rest[::2], parts, strict=True)))


def parse_prompt(option: str, text: str, width: int, height: int) -> Prompt:
    name, _, place = text.rpartition("=")
    try:
        pixels = tuple(float(value) for value in place.split(","))
    except ValueError:
        pixels = ()
    if not name.strip() or len(pixels) not in (2, 4) or not all(map(math.isfinite, pixels)):
        raise UsageError(f"{option} {text!r} is not understood. {_FORMS}")
    xs, ys = sorted(pixels[::2]), sorted(pixels[1::2])
    if xs[0] < 0 or ys[0] < 0 or xs[-1] > width or ys[-1] > height or xs[0] == width or ys[0] == height:
        raise UsageError(
            f"{option} {text!r} lies outside the image: x runs from 0 to {width - 1}, and y from 0 to {height - 1}."
        )
    if len(pixels) == 4 and (xs[0] == xs[1] or ys[0] == ys[1]):
        raise UsageError(f"{option} {text!r} is a box with no area. {_FORMS}")
    return Prompt(name.strip(), tuple(value for corner in zip(xs, ys, strict=True) for value in corner))


def segment(sam: Sam, prompts: Sequence[Prompt], height: int, width: int, known: Masks | None = None) -> np.ndarray:
    """Labels, uint8 (H, W), for the frame that `sam` last looked at. Where masks overlap, the smaller wins. Masks
    that are `known` are not made again, and new ones are added to them."""
    known = Masks() if known is None else known

    def mask_of(is_added: bool, pixels: tuple[float, ...]) -> np.ndarray:
        if (is_added, pixels) not in known:
            logits, mask = _logits(sam, np.array(pixels), whole=is_added), np.empty((height, width), bool)
            _kernels.paint_labels(np.stack([np.zeros_like(logits), logits]), mask.view(np.uint8))
            known[is_added, pixels] = mask
        return known[is_added, pixels]

    masks = [_assembled(prompt, mask_of) for prompt in prompts]
    labels, areas = np.zeros((height, width), np.uint8), np.count_nonzero(masks, axis=(1, 2))
    for index in np.argsort(-areas, kind="stable"):
        labels[masks[index]] = index + 1
    for prompt, mask, kept, area in zip(prompts, masks, masks_of(labels, len(prompts)), areas, strict=True):
        if area == 0:
            raise UsageError(f"SAM finds no object where {prompt.name!r} was pointed at. Draw a box around it.")
        if kept.sum() < 0.2 * area:
            other = prompts[int(np.bincount(labels[mask]).argmax()) - 1]
            raise UsageError(f"SAM takes {prompt.name!r} and {other.name!r} for one object. Draw a box around each.")
    return labels


def _assembled(prompt: Prompt, mask_of: Callable[[bool, tuple[float, ...]], np.ndarray]) -> np.ndarray:
    """A point that is taken away from an added part takes all of that part with it."""
    first, parts = mask_of(True, prompt.pixels), list[tuple[bool, np.ndarray]]()
    for is_added, pixels in prompt.parts:
        place = int(pixels[1]), int(pixels[0])
        is_beside_first = not is_added and len(pixels) == 2 and not first[place]
        if is_beside_first and any(added and mask[place] for added, mask in parts):
            parts = [(added, mask) for added, mask in parts if not (added and mask[place])]
        else:
            parts.append((is_added, mask_of(is_added, pixels)))
    whole = first.copy()
    for is_added, mask in parts:
        whole[mask] = is_added
    return whole


def _logits(sam: Sam, pixels: np.ndarray, whole: bool) -> np.ndarray:
    """A point may mean a part or the `whole`: the smallest reading, or the largest that SAM trusts."""
    if len(pixels) == 4:
        return sam.in_box(pixels)
    (readings,), (trusted,) = sam.at_points(pixels[None])
    shares = (readings > 0).mean(axis=(1, 2))
    if not whole:
        return readings[np.argmin(np.where(shares > 0, shares, 1))]
    trusted &= shares < 0.5  # more of the frame than that is the table
    return readings[np.argmax(shares * trusted) if trusted.any() else np.argsort(shares)[1]]
