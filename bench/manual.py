"""The commands and the Python in the README and the manual."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page: Path) -> Iterator[list[str]]:
    for block in blocks(page, "sh"):
        yield from filter(None, (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()))


def arguments(words: list[str]) -> list[str] | None:
    """As `ocr-rt` takes them; None for another program."""
    if words == ["make", "demo"]:
        return ["demo"]
    return words[1:] if words[0] == "ocr-rt" else ["run", *words[3:]] if words[1:3] == ["-m", "ocr_rt.run"] else None
