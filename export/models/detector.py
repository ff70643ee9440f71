"""An open-vocabulary detector: Grounding DINO, or OWL-ViT."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.ops import box_convert
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor
from transformers.utils import logging

from ocr_rt.errors import UsageError, WeightsError, choose

from ..optimise import DEVICE
from .weights import from_hub

DETECTORS = {"grounding-dino": "IDEA-Research/grounding-dino-tiny", "owl-vit": "google/owlvit-base-patch32"}
_ADVICE = "Give its folder as `--detector PATH`, or try the other of `--detector grounding-dino` and `owl-vit`."


class Detector:
    def __init__(self, name: str) -> None:
        source = name if Path(name).is_dir() else DETECTORS[choose("--detector", name, DETECTORS)]
        logging.disable_progress_bar()
        self._processor, model = (
            from_hub(partial(kind.from_pretrained, source), source, _ADVICE)
            for kind in (AutoProcessor, AutoModelForZeroShotObjectDetection)
        )
        if model.config.model_type not in ("grounding-dino", "owlvit"):
            raise WeightsError(f"{source} holds {model.config.model_type}, and not Grounding DINO or OWL-ViT.")
        self._model: Any = model.to(DEVICE).eval()

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray, phrases: Sequence[str]) -> tuple[torch.Tensor, torch.Tensor]:
        """Boxes (N, 4) as x0, y0, x1, y1 in pixels, and each one's score for each phrase (N, phrases)."""
        text = [[" ".join(phrase.lower().replace(".", " ").split()) for phrase in phrases]]
        try:
            inputs = self._processor(images=rgb, text=text, return_tensors="pt").to(DEVICE)
            outputs = self._model(**inputs)
        except (ValueError, RuntimeError, IndexError) as error:
            raise UsageError(f"The detector cannot read {max(phrases, key=len)!r}. Use a few words.") from error
        scores, size = outputs.logits[0].sigmoid().cpu(), torch.tensor(rgb.shape[1::-1] * 2)
        if self._model.config.model_type == "grounding-dino":  # which scores each token of "[CLS] a b . c . [SEP]"
            stops = (
                (inputs.input_ids[0] == self._processor.tokenizer.convert_tokens_to_ids(".")).nonzero()[:, 0].tolist()
            )
            spans = zip([0, *stops], stops, strict=False)
            scores = torch.stack([scores[:, start + 1 : stop].amax(1) for start, stop in spans], dim=1)
        return box_convert(outputs.pred_boxes[0].cpu(), "cxcywh", "xyxy").clamp(0, 1) * size, scores
