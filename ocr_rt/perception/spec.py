"""What `teach` made, as a plan stores it."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from ocr_rt.errors import SourceError
from ocr_rt.observation import MAX_SIDE
from ocr_rt.storage.schema import Record

MAX_OBJECTS = 32
MAX_CAMERAS = 4
LOCATORS = ("distilled", "detect", "track")

Side = Annotated[int, Field(gt=0, le=MAX_SIDE)]


class Normalisation(Record):
    """Of RGB values from 0 to 1."""

    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class PerceptionSpec(Record):
    """What `teach` made."""

    id: str  # changes with the objects, the locator's weights or the describer's
    objects: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_OBJECTS)]
    locator: Literal["distilled", "detect", "track"]
    what: str
    has_looks: bool = False  # whether its student has a head that the describer taught
    what_normalisation: Normalisation
    cameras: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CAMERAS)]
    width: Side
    height: Side


def require_view(taught: PerceptionSpec, width: int, height: int, subject: str) -> None:
    """Another resolution of the same view works; another shape cannot be the same view."""
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise SourceError(f"{subject} is {width}x{height}. Each side must be from 1 to {MAX_SIDE} pixels.")
    if abs(width * taught.height / (height * taught.width) - 1) > 0.02:
        raise SourceError(
            f"{subject} is {width}x{height}, and the plan was taught on {taught.width}x{taught.height}. "
            "Use frames of the same proportions, or teach from these."
        )
