"""openpi's messages: msgpack, in which an array is a map of its bytes, its type and its shape."""

from typing import Any

import msgpack
import numpy as np

from ocr_rt.errors import UsageError

_NUMBERS = "biuf"  # NumPy's kinds. Another, made from a client's bytes, could hold pointers.


def packed(message: dict[str, Any]) -> bytes:
    return msgpack.packb(message, default=_array_as_map)


def unpacked(message: bytes | str) -> Any:
    if isinstance(message, str):
        raise UsageError("An observation is a binary message in msgpack, and this one is text.")
    try:
        return msgpack.unpackb(message, object_hook=_map_as_array)
    except (ValueError, TypeError, KeyError, OverflowError, msgpack.UnpackException) as error:
        raise UsageError(f"The message is not msgpack with openpi's arrays: {error!r:.200}") from error


def _array_as_map(array: np.ndarray) -> dict[bytes, Any]:
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def _map_as_array(fields: dict[Any, Any]) -> Any:
    if b"__npgeneric__" in fields:
        return fields[b"data"]
    if b"__ndarray__" not in fields:
        return fields
    kind = np.dtype(fields[b"dtype"])
    if kind.kind not in _NUMBERS + "U":
        raise ValueError(f"an array of {kind}, which is neither numbers nor text")
    return np.frombuffer(fields[b"data"], kind).reshape(fields[b"shape"])
