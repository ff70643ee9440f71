"""The second half of the best stock stack: timm's CLIP ResNet-50 on the whole batch, on OpenVINO.

Its first half is a nano segmenter such as YOLO11n-seg. The caller charges it our own locator's time instead.
"""

import cv2
import numpy as np

from ocr_rt.engines.select import open_backend
from ocr_rt.plan import graph_file


class StockDescriber:
    def __init__(self, objects: int) -> None:
        import torch

        from ocr_rt.export.models.describer import CLIP, SIZE, find_describer, load_describer
        from ocr_rt.export.onnx_export import to_onnx

        model, images = load_describer(find_describer("clip-rn50")), torch.randn(objects + 1, 3, SIZE, SIZE)
        files = {graph_file("stock"): to_onnx(model, {"images": images}, ["vectors"])}
        self._engine, self._size = open_backend("openvino").load(files, "stock"), (SIZE, SIZE)
        self._mean, self._std = (255 * np.array(values, np.float32)[:, None, None] for values in (CLIP.mean, CLIP.std))

    def __call__(self, rgb: np.ndarray, masks: np.ndarray) -> np.ndarray:
        images = [rgb, *(cv2.copyTo(rgb, mask.view(np.uint8)) for mask in masks)]
        self._engine.inputs["images"].upload((cv2.dnn.blobFromImages(images, size=self._size) - self._mean) / self._std)
        self._engine.run()
        return self._engine.outputs["vectors"].download()
