"""Text files and tables as people and spreadsheets save them."""

import csv
from collections.abc import Sequence
from pathlib import Path

from ocr_rt.errors import SourceError

_MAX_BYTES = 4 << 20


def read_text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise SourceError(f"{path} is missing, or over {_MAX_BYTES >> 20} MiB.")
    try:
        return path.read_text("utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_rows(path: Path, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Each with its line's number. The header says what the separator is. What lies above it is a title."""
    lines = read_text(path).splitlines()
    try:
        for start in (index for index, line in enumerate(lines) if all(name in line.lower() for name in columns)):
            for separator in ",;\t| ":
                cells = next(csv.reader([lines[start]], delimiter=separator, skipinitialspace=True))
                if set(columns) <= set(header := [cell.strip("# ").lower() for cell in cells]):
                    return _below(path, lines, start + 1, separator, header, len(columns))
    except csv.Error as error:
        raise SourceError(f"{path} cannot be read as a table: {error}.") from error
    raise SourceError(f"{path} has no header with the columns {','.join(columns)}.")


def _below(
    path: Path, lines: Sequence[str], start: int, separator: str, header: Sequence[str], fewest: int
) -> list[tuple[int, dict[str, str]]]:
    table = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    rows = [(start + table.line_num, [cell.strip() for cell in row]) for row in table]
    filled = [(at, row) for at, row in rows if any(row) and not row[0].startswith("#")]
    if uneven := [at for at, row in filled if any(row[len(header) :]) or len(row) < fewest]:
        raise SourceError(
            f"{path}, line {uneven[0]}: its cells do not match the header's. With decimal commas, put semicolons "
            "between the cells."
        )
    return [(at, dict(zip(header, row + [""] * len(header), strict=False))) for at, row in filled]
