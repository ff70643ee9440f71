"""The rivals, from stock libraries."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from segment_anything import SamAutomaticMaskGenerator

from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.select import open_backend
from ocr_rt.engines.shortcuts import Shortcuts
from ocr_rt.export.models.describer import CLIP, SIZE, find_describer, load_describer
from ocr_rt.export.models.sam import find_sam, load_sam
from ocr_rt.export.onnx_export import to_onnx
from ocr_rt.perception.detect import Detect
from ocr_rt.perception.sam import ABSENT


class StockDescriber:
    """timm's CLIP ResNet-50 on the whole batch, on OpenVINO, in bf16 where the processor has it."""

    def __init__(self, objects: int) -> None:
        model, images = load_describer(find_describer("clip-rn50")), torch.randn(objects + 1, 3, SIZE, SIZE)
        files = {graph_file("stock"): to_onnx(model, {"images": images}, ["vectors"])}
        backend = open_backend("openvino")
        if "bf16" in backend.precisions("stock"):
            backend = backend.taking(Shortcuts(precisions={"stock": "bf16"}))
        self._engine = backend.load(files, "stock")
        self._mean, self._std = (255 * np.array(values, np.float32)[:, None, None] for values in (CLIP.mean, CLIP.std))
        self._engine.run()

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

    def propose(self, foreground: np.ndarray) -> np.ndarray:
        found = sorted(self._generator.generate(self.image.rgb.host), key=lambda each: -each["predicted_iou"])
        size = self.sam.mask_shape[::-1]
        shares = [
            cv2.resize(each["segmentation"].astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in found
        ]
        return ABSENT * (1 - 2 * np.array(shares))
