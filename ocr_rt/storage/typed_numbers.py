"""Numbers as people and spreadsheets write them."""

import math
import re


def number(text: str) -> float:
    """With a decimal point or a decimal comma. Raises ValueError unless it is finite."""
    if not math.isfinite(value := float(text.strip(" \t\"'").replace("\N{MINUS SIGN}", "-").replace(",", "."))):
        raise ValueError(f"{text!r} is not finite")
    return value


def numbers(text: str, count: int | None = None) -> list[float]:
    """A list, with spaces, semicolons or commas between. A comma between two digits is decimal if anything else
    separates the numbers."""
    parts = [part for each in re.split(r"[\s;\[\]()]+", text) if (part := each.strip(","))]
    if (len(parts) == 1 and count != 1) or any("." in part and "," in part for part in parts):
        parts = [piece for part in parts for piece in part.split(",")]
    if count is not None and len(parts) != count:
        raise ValueError(f"{count} numbers are needed, and {text.strip()!r} has {len(parts)}")
    return [number(part) for part in parts]


def require_metres(values: list[float], furthest: float) -> None:
    if (largest := max(map(abs, values))) > furthest:
        raise ValueError(f"{largest:g} is over {furthest:g}. Is it in millimetres? Lengths must be in metres")


def require_unit(quaternion: list[float]) -> None:
    if abs(math.hypot(*quaternion) - 1) > 0.01:
        raise ValueError(f"{quaternion} is not a unit quaternion, as qx, qy, qz, qw")
