"""The graphs of the pretrained models, exported once for each shape and then cached."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch

from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.storage.cache import cached
from ocr_rt.storage.checksums import file_checksum, fingerprint
from ocr_rt.terminal.output import working

from .models import describer, dino, sam
from .onnx_export import Form, to_onnx

_REVISION = 1  # of the exported forms; raising it retires what is cached
SAM_PATCHES = 56 * 42  # whole attention windows at 4:3
DINO_PATCHES = 32 * 24
SAM_BATCH = 4  # prompts a call


def patch_grid(height: int, width: int, patches: int, longest: int = 64) -> tuple[int, int]:
    """Rows and columns with the frame's proportions, about `patches` in all."""
    scale = min(math.sqrt(patches / (height * width)), longest / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def describer_form(model: torch.nn.Module, objects: int) -> Form:
    images = torch.randn(objects + 1, 3, describer.SIZE, describer.SIZE)
    return Form(describer.quickest(model), {"images": images}, ["vectors"])


def sam_form(graph: str, model: sam.Sam, height: int, width: int) -> Form:
    rows, columns = patch_grid(height, width, SAM_PATCHES)
    if graph == "sam_encoder":
        image = torch.randn(1, 3, rows * sam.PATCH, columns * sam.PATCH)
        return Form(sam.SamEncoder(model, rows, columns), {"image": image}, ["embedding"])
    inputs = {
        "embedding": 0.15 * torch.randn(1, 256, rows, columns),
        "points": sam.PATCH * min(rows, columns) * torch.rand(SAM_BATCH, 2, 2),
        "kinds": torch.ones(SAM_BATCH, 2, dtype=torch.int32),
    }
    return Form(sam.SamDecoder(model, rows, columns), inputs, ["logits", "quality"])


def dino_form(model: dino.Dinov2Model, height: int, width: int) -> Form:
    rows, columns = patch_grid(height, width, DINO_PATCHES)
    image = torch.randn(1, 3, rows * dino.PATCH, columns * dino.PATCH)
    return Form(dino.DinoPatches(model, rows, columns), {"image": image}, ["features", "keys", "attention"])


def describer_graph(checkpoint: Path, objects: int) -> Files:
    return _cached(
        "describer",
        lambda: describer_form(describer.load_describer(checkpoint), objects),
        file_checksum(checkpoint),
        objects,
    )


def sam_graphs(checkpoint: Path, height: int, width: int) -> Files:
    model = cache(lambda: sam.load_sam(checkpoint))
    key = (file_checksum(checkpoint), *patch_grid(height, width, SAM_PATCHES))
    return {
        **_cached("sam_encoder", lambda: sam_form("sam_encoder", model(), height, width), *key),
        **_cached("sam_decoder", lambda: sam_form("sam_decoder", model(), height, width), *key),
    }


def dino_graph(height: int, width: int) -> Files:
    key = file_checksum(checkpoint := dino.find_dino()), *patch_grid(height, width, DINO_PATCHES)
    return _cached("dino", lambda: dino_form(dino.load_dino(checkpoint), height, width), *key)


def _cached(name: str, form: Callable[[], Form], *key: object) -> Files:
    def make() -> bytes:
        with working(f"Exporting the graph {name}. This happens once."):
            # In FP32, ViT-H would pass the 2 GiB that one ONNX file can hold.
            return to_onnx(*form(), half_weights=name == "sam_encoder")

    return {graph_file(name): cached("graphs", f"{name}.{fingerprint(_REVISION, *key)}.onnx", make)}
