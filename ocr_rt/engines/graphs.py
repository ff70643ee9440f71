"""Where a plan keeps its graphs and engines."""

from collections.abc import Mapping

from ocr_rt.storage.checksums import fingerprint

Files = Mapping[str, bytes]  # a plan's members, by name


def graph_file(name: str, precision: str = "fp32") -> str:
    """Only INT8 needs a graph of its own, which holds its calibration."""
    return f"{'int8' if precision == 'int8' else 'graphs'}/{name}.onnx"


def engine_folder(device: str) -> str:
    return f"engines/{fingerprint(device)}/"
