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
    width: Side  # of the first camera
    height: Side
    other_sizes: dict[str, tuple[Side, Side]] = Field(default_factory=dict)  # width and height, of the other cameras

    def size_of(self, camera: str) -> tuple[int, int]:
        """Width and height. A source's one camera may have any name, and is then the plan's first."""
        return self.other_sizes.get(camera, (self.width, self.height))


def require_view(taught: PerceptionSpec, camera: str, width: int, height: int, subject: str) -> None:
    """Another resolution of the same view works; another shape cannot be the same view."""
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise SourceError(f"{subject} is {width}x{height}. Each side must be from 1 to {MAX_SIDE} pixels.")
    taught_width, taught_height = taught.size_of(camera)
    if abs(width * taught_height / (height * taught_width) - 1) > 0.02:
        view = f"the plan's camera {camera!r}" if taught.other_sizes else "the plan"
        raise SourceError(
            f"{subject} is {width}x{height}, and {view} was taught on {taught_width}x{taught_height}. "
            "Use frames of the same proportions, or teach from these."
        )
