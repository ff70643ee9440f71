"""With several cameras, objects are picked in rounds: each is one frame of one camera."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ocr_rt.errors import UsageError


@dataclass(frozen=True)
class Round:
    """The first names all the objects. A further camera takes more rounds if no one frame of it shows them all."""

    cameras: tuple[str, ...] = ("",)  # this round's, and those still to come
    number: int = 0
    names: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()  # of those, the ones that have not been picked in this camera

    def after(self, picked: Sequence[str]) -> "Round | None":
        """The next, once the objects of these names are confirmed."""
        wanted, given = {name.casefold(): name for name in self.wanted}, {name.casefold() for name in picked}
        if self.number and (strange := [name for name in picked if name.casefold() not in wanted]):
            raise UsageError(f"{strange[0]!r} is not wanted here. Name each as one of: {', '.join(self.wanted)}.")
        if left := tuple(name for key, name in wanted.items() if key not in given):
            return replace(self, number=self.number + 1, wanted=left)
        names = self.names or tuple(picked)
        return Round(self.cameras[1:], self.number + 1, names, names) if self.cameras[1:] else None
