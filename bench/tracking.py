"""`python -m bench.tracking`: the `track` locator beside stock SAM 2.1, on a clip with true masks of one object."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import torch
from transformers import Sam2VideoModel, Sam2VideoProcessor
from typer import Argument, Option

import ocr_rt
from ocr_rt.episodes.pictures import files_in
from ocr_rt.episodes.source import open_source
from ocr_rt.errors import choose
from ocr_rt.export.teaching.teach import TeachOptions, teach
from ocr_rt.export.teaching.teacher import TRACKER
from ocr_rt.perception.slots import measure
from ocr_rt.terminal.output import progress
from ocr_rt.terminal.program import main_of

_POLE_WIDTH, _POLE_COLOUR = 0.2, (70, 70, 75)  # of the object's first width


def tracking(
    frames: Annotated[Path, Argument(help="A folder of pictures.")],
    masks: Annotated[Path, Argument(help="A folder of as many PNG masks, as DAVIS has them.")],
    every: Annotated[int, Option(min=1, help="Take one frame in this many.")] = 1,
    pole: Annotated[bool, Option("--pole", help="Draw a pole in front of where the object begins.")] = False,
    only: Annotated[str | None, Option(help="track or stock, in place of both.")] = None,
) -> None:
    """Print each one's mean IoU, which DAVIS calls J. Both are given the object's box in the first frame."""
    video = open_source(frames).first
    rgbs = list(video.read(range(0, video.frames, every)))
    truths = [cv2.imread(str(path)).any(axis=2) for path in files_in(masks, {".png"})[::every]]
    (box,), (centroid,), _ = measure(truths[0].view(np.uint8), 1)
    if pole:
        covered = np.abs(np.arange(video.width) - centroid[0]) < _POLE_WIDTH * (box[2] - box[0]) / 2
        for rgb, truth in zip(rgbs, truths, strict=True):
            rgb[:, covered], truth[:, covered] = _POLE_COLOUR, False

    trackers, scores = {"track": _ours, "stock": _stock}, {}
    for name in [choose("--only", only, trackers)] if only else trackers:
        pairs = zip(progress(trackers[name](rgbs, box.tolist()), name, len(rgbs)), truths, strict=True)
        scores[name] = np.mean(
            [((found & truth).sum() + 1e-9) / ((found | truth).sum() + 1e-9) for found, truth in pairs]
        )
    print(json.dumps(scores))


def _ours(rgbs: Sequence[np.ndarray], box: list[float]) -> Iterator[np.ndarray]:
    with TemporaryDirectory() as name:
        (folder := Path(name) / "clip").mkdir()
        for number, rgb in enumerate(rgbs):
            cv2.imwrite(str(folder / f"{number}.png"), rgb[..., ::-1])
        options = TeachOptions([f"object={','.join(map(str, box))}"], locator="track", what="clip-rn50")
        teach([folder], plan := Path(name) / "a.plan", options)
        yield from (labels > 0 for labels in map(ocr_rt.load(plan).locate, rgbs))


@torch.no_grad()
def _stock(rgbs: Sequence[np.ndarray], box: list[float]) -> Iterator[np.ndarray]:
    """transformers' own, at 1024 pixels and with its whole memory."""
    model, processor = Sam2VideoModel.from_pretrained(TRACKER).eval(), Sam2VideoProcessor.from_pretrained(TRACKER)
    session, size = processor.init_video_session(dtype=torch.float32), rgbs[0].shape[:2]
    processor.add_inputs_to_inference_session(session, 0, obj_ids=1, input_boxes=[[box]], original_size=size)
    for rgb in rgbs:
        result = model(session, frame=processor(images=rgb, return_tensors="pt").pixel_values[0])
        yield processor.post_process_masks([result.pred_masks], [size])[0][0, 0].numpy()


if __name__ == "__main__":
    main_of(tracking)
