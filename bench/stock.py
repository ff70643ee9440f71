"""The rivals, from stock libraries."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from segment_anything import SamAutomaticMaskGenerator

from ocr_rt.engines.backend import Engine
from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.export.models.describer import CLIP, SIZE, find_describer, load_describer
from ocr_rt.export.models.sam import find_sam, load_sam
from ocr_rt.export.onnx_export import to_onnx
from ocr_rt.observation import Frame
from ocr_rt.perception.detect import Detect
from ocr_rt.perception.sam import ABSENT


def _on_openvino(onnx: bytes) -> Engine:
    """In bf16 where the processor has it, and warm."""
    backend = open_backend("openvino")
    if "bf16" in backend.precisions("stock"):
        backend = backend.taking(Shortcuts(precisions={"stock": "bf16"}))
    engine = backend.load({graph_file("stock"): onnx}, "stock")
    engine.run()
    return engine


class StockAct:
    """One decision of an exported ACT."""

    def __init__(self, graph: Path) -> None:
        self._engine = _on_openvino(graph.read_bytes())

    def __call__(self, frame: Frame) -> None:
        images = self._engine.inputs["images"]
        images.upload(cv2.dnn.blobFromImage(frame.rgb, 1 / 58, images.host.shape[:1:-1], (124, 116, 104)))
        self._engine.run()


class StockDescriber:
    """timm's CLIP ResNet-50 on the whole batch."""

    def __init__(self, objects: int) -> None:
        model, images = load_describer(find_describer("clip-rn50")), torch.randn(objects + 1, 3, SIZE, SIZE)
        self._engine = _on_openvino(to_onnx(model, {"images": images}, ["vectors"]))
        self._mean, self._std = (255 * np.array(values, np.float32)[:, None, None] for values in (CLIP.mean, CLIP.std))

    def __call__(self, rgb: np.ndarray, masks: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        images = [rgb, *(cv2.copyTo(rgb, mask.view(np.uint8)) for mask in masks)]
        self._engine.inputs["images"].upload(
            (cv2.dnn.blobFromImages(images, size=(SIZE, SIZE)) - self._mean) / self._std
        )
        self._engine.run()
        return self._engine.outputs["vectors"].download().copy()


class PaperLocator(Detect):
    """segment-anything's automatic masks, with ViT-B and its defaults. Suppression and binding are ours, which only
    flatters it: they are under 1% of its time."""

    def __init__(self, ours: Detect) -> None:
        super().__init__(ours.image, ours.sam, ours.appearance, ours.references)
        self._generator = SamAutomaticMaskGenerator(load_sam(find_sam("vit-b")))

    def propose(self, foreground: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        found = sorted(self._generator.generate(self.image.rgb.host), key=lambda each: -each["predicted_iou"])
        size = self.sam.mask_shape[::-1]
        shares = [
            cv2.resize(each["segmentation"].astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in found
        ]
        return ABSENT * (1 - 2 * np.array(shares))
