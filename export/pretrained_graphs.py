"""The graphs of the pretrained models, exported once for each shape and then cached."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch

from ocr_rt.files import cache_folder, file_checksum, fingerprint, write_bytes
from ocr_rt.plan import Files, graph_file
from ocr_rt.terminal import say

from .models import describer, dino, sam
from .onnx_export import to_onnx

_REVISION = 1  # of the exported forms; raising it retires what is cached
SAM_PATCHES = 56 * 42  # whole attention windows at 4:3
DINO_PATCHES = 32 * 24
SAM_BATCH = 4  # prompts a call


def patch_grid(height: int, width: int, patches: int, longest: int = 64) -> tuple[int, int]:
    """Rows and columns with the frame's proportions, about `patches` in all."""
    scale = min(math.sqrt(patches / (height * width)), longest / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def describer_graph(checkpoint: Path, objects: int) -> Files:
    def export() -> bytes:
        images = torch.randn(objects + 1, 3, describer.SIZE, describer.SIZE)
        return to_onnx(describer.Describer(describer.load_describer(checkpoint)), {"images": images}, ["vectors"])

    return _cached("describer", export, file_checksum(checkpoint), objects)


def sam_graphs(checkpoint: Path, height: int, width: int) -> Files:
    rows, columns = patch_grid(height, width, SAM_PATCHES)
    model = cache(lambda: sam.load_sam(checkpoint))

    def encoder() -> bytes:
        image = torch.randn(1, 3, rows * sam.PATCH, columns * sam.PATCH)
        # In FP32, ViT-H would pass the 2 GiB that one ONNX file can hold.
        return to_onnx(sam.SamEncoder(model(), rows, columns), {"image": image}, ["embedding"], half_weights=True)

    def decoder() -> bytes:
        inputs = {
            "embedding": 0.15 * torch.randn(1, 256, rows, columns),
            "points": sam.PATCH * min(rows, columns) * torch.rand(SAM_BATCH, 2, 2),
            "kinds": torch.ones(SAM_BATCH, 2, dtype=torch.int32),
        }
        return to_onnx(sam.SamDecoder(model(), rows, columns), inputs, ["logits", "quality"])

    key = file_checksum(checkpoint), rows, columns
    return {**_cached("sam_encoder", encoder, *key), **_cached("sam_decoder", decoder, *key)}


def dino_graph(height: int, width: int) -> Files:
    checkpoint, (rows, columns) = dino.find_dino(), patch_grid(height, width, DINO_PATCHES)

    def export() -> bytes:
        image = torch.randn(1, 3, rows * dino.PATCH, columns * dino.PATCH)
        model = dino.DinoPatches(dino.load_dino(checkpoint), rows, columns)
        return to_onnx(model, {"image": image}, ["features", "keys", "attention"])

    return _cached("dino", export, file_checksum(checkpoint), rows, columns)


def _cached(name: str, export: Callable[[], bytes], *key: object) -> Files:
    path = cache_folder("graphs") / f"{name}.{fingerprint(_REVISION, *key)}.onnx"
    if not path.exists():
        say(f"Exporting the graph {name}. This happens once.")
        write_bytes(path, export())
    return {graph_file(name): path.read_bytes()}
