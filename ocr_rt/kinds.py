"""Finding the one file that implements a kind of camera, environment, action space or policy head.

Ours are the modules of one package. A lab's own is a module on Python's path, named by a prefix and the kind.
"""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType

from ocr_rt.errors import choose


@dataclass(frozen=True)
class Kinds:
    package: str
    prefix: str

    def __contains__(self, kind: str) -> bool:
        return self._module_name(kind) is not None

    def names(self) -> list[str]:
        ours = [module.name for module in iter_modules(import_module(self.package).__path__)]
        return ours + [name.removeprefix(self.prefix) for _, name, _ in iter_modules() if name.startswith(self.prefix)]

    def load(self, kind: str, option: str) -> ModuleType:
        """`option` is what the error calls it, if there is no such kind."""
        return import_module(self._module_name(kind) or choose(option, kind, self.names()))

    def _module_name(self, kind: str) -> str | None:
        if not kind.isidentifier() or kind.startswith("_"):
            return None
        return next((name for name in (f"{self.package}.{kind}", self.prefix + kind) if find_spec(name)), None)
