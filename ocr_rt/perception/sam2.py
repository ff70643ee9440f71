"""SAM 2.1's video tracker, from transformers, on a stream of frames and in bounded memory."""

import json
from collections.abc import Mapping

import cv2
import numpy as np
import safetensors.torch
import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel
from transformers.utils import logging

from ocr_rt.engines.graphs import Files
from ocr_rt.perception.image import resize_input

CONFIG, WEIGHTS = "sam2/config.json", "sam2/model.safetensors"
SIZE = 512  # half the trained size, for a quarter of the work
MASK_SIZE = SIZE // 4
_REMEMBERED = 2  # frames, besides the one that an object was given on; attention to each costs as much again


class Sam2:
    def __init__(self, files: Files) -> None:
        config = json.loads(files[CONFIG])
        config["image_size"] = config["prompt_encoder_config"]["image_size"] = SIZE
        config["vision_config"]["backbone_feature_sizes"] = [[SIZE // stride] * 2 for stride in (4, 8, 16)]
        config["memory_attention_rope_feat_sizes"] = [SIZE // 16] * 2
        logging.disable_progress_bar()
        logging.set_verbosity_error()  # it warns about the published configuration
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        weights = safetensors.torch.load(files[WEIGHTS])
        model = Sam2VideoModel.from_pretrained(None, config=Sam2VideoConfig.from_dict(config), state_dict=weights)
        self._model = model.to(self._device).eval()
        self.reset()

    def reset(self) -> None:
        self._session = Sam2VideoInferenceSession(
            inference_device=self._device, inference_state_device=self._device, dtype=torch.float32
        )
        self._frame = -1

    def step(self, rgb: np.ndarray, given: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Logits (MASK_SIZE, MASK_SIZE) by slot. A mask in `given`, bool (H, W), starts its slot afresh."""
        session = self._session
        self._frame += 1
        for slot, mask in given.items():
            index = session.obj_id_to_idx(slot)
            for outputs in session.output_dict_per_obj[index].values():
                outputs.clear()
            resized = cv2.resize(mask.astype(np.float32), (SIZE, SIZE)) >= 0.5
            session.add_mask_inputs(index, self._frame, torch.from_numpy(resized)[None, None])
        if not session.obj_ids:
            return {}
        session.obj_with_new_inputs = list(given)
        result = self._model(session, self._frame, torch.from_numpy(resize_input(rgb, SIZE, SIZE)))
        self._prune()
        return dict(zip(result.object_ids, result.pred_masks[:, 0].float().cpu().numpy(), strict=True))

    def forget_last(self, slot: int) -> None:
        """Keeps a wrong mask from teaching the next frame."""
        outputs = self._session.output_dict_per_obj[self._session.obj_id_to_idx(slot)]
        outputs["non_cond_frame_outputs"].pop(self._frame, None)

    def _prune(self) -> None:
        session = self._session
        session.processed_frames.clear()
        for index, outputs in session.output_dict_per_obj.items():
            session.mask_inputs_per_obj[index].clear()
            session.frames_tracked_per_obj[index].clear()
            outputs["non_cond_frame_outputs"].pop(self._frame - _REMEMBERED, None)
