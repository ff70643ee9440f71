"""What a reader says of a source, before any episode is opened."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.recording import Setup
from ocr_rt.policy.columns import Columns


@dataclass(frozen=True)
class Episode:
    views: Mapping[str, Footage]  # by camera
    instruction: str = ""
    columns: Callable[[], Columns] | None = None  # reads what the robot did

    @property
    def first(self) -> Footage:
        return next(iter(self.views.values()))


@dataclass(frozen=True)
class Catalogue:
    kind: str
    cameras: Sequence[str]
    total: int  # one past the last episode's index
    open: Callable[[int, Sequence[str]], Episode]  # with those cameras; FileNotFoundError if it is absent
    has_depth: bool = False
    setup: Setup | None = None  # of a recording
    declared: Mapping[str, str] = field(default_factory=dict)  # the conventions that its format fixes
    filmed_task: str | None = None  # the simulated one, if the simulator was the phone
    of_a_person: bool = False  # whether it is from a depth camera alone, and so shows a hand and no robot
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each column's values, where it gives them
    listed: Sequence[int] = ()  # the episodes' indices, where some may have been deleted
