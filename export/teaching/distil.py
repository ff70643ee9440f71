"""Training the student on SAM's labels, and then on the describer's vectors."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from ocr_rt.engines.graphs import Files, graph_file
from ocr_rt.episodes.source import evenly
from ocr_rt.perception.image import IMAGENET, resize_input
from ocr_rt.storage.cache import cached
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.terminal.output import working

from ..models.student import OUTPUT_STRIDE, STRIDE, Student, StudentGraph
from ..onnx_export import to_onnx
from ..optimise import DEVICE, in_bf16, optimise
from ..pretrained_graphs import patch_grid
from ..quantise import quantise
from .augment import Augmenter
from .decoys import find_decoys
from .labelling import Example
from .looks import Lesson, teach_looks

_STEPS_EACH, _FEWEST_STEPS, _MOST_STEPS = 250, 500, 1250  # for each object, since a crop is around one
_CALIBRATION_FRAMES = 16
_REVISION = 8  # of the student and its training; raising it retires what is cached
_BATCH, _RATE = 12, 6e-3
_GAIN, _MOST_GAIN = 2, 3  # on the rate and the output; at 1, a fit this short stays unsure of a small object
_EXCUSED = 0.8  # not all: an object with no label is most often hidden, by an arm that must not be taken for it
_DECOYS_FROM = 0.6  # of the steps
_PATCHES, _FEWEST_PATCHES = 20 * 15, 8 * 8  # 320x240, and 128x128


def distil(examples: Sequence[Example], objects: int, steps: int | None, seed: int, lesson: Lesson) -> Files:
    """Its graph, and that in INT8. Its masks' weights are kept in the cache, so that an interruption after them, or
    another describer, does not train them again."""
    steps = steps or min(max(_FEWEST_STEPS, _STEPS_EACH * objects), _MOST_STEPS)
    taught = [(each.video.checksum, each.frame, checksum(each.labels.tobytes()), each.fixed) for each in examples]
    key = fingerprint(_REVISION, taught, objects, steps, seed)
    height, width = examples[0].labels.shape
    rows, columns = patch_grid(height, width, min(_PATCHES, _finest_patches(height, width)))
    size = rows * STRIDE, columns * STRIDE
    examples = [_stretched(each, height / width) for each in examples]

    student = Student(objects, pretrained=False).eval()
    weights = cached("students", f"{key}.safetensors", lambda: _train(examples, objects, size, steps, seed))
    student.load_state_dict(safetensors.torch.load(weights))
    teach_looks(student, objects, size, lesson)
    image = torch.from_numpy(resize_input(examples[0].rgb, *size))
    with working("Exporting the student."):
        onnx = to_onnx(StudentGraph(student), {"image": image}, StudentGraph.OUTPUTS, half_weights=True)
    seen = [(examples[index].rgb, examples[index].labels) for index in evenly(len(examples), _CALIBRATION_FRAMES)]
    return {graph_file("student"): onnx, graph_file("student", "int8"): quantise("student", onnx, seen, IMAGENET)}


def _stretched(example: Example, proportion: float) -> Example:
    """To that height for its width. Every camera's frame fills the student's one input, which has the first's shape."""
    height, width = example.labels.shape
    size = width, round(proportion * width)
    if size[1] == height:
        return example
    labels = cv2.resize(example.labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return replace(example, rgb=cv2.resize(example.rgb, size), labels=labels)


def _train(examples: Sequence[Example], objects: int, size: tuple[int, int], steps: int, seed: int) -> bytes:
    augmenter, numbers = Augmenter(examples, objects, size[1], seed), count(1)
    torch.manual_seed(seed)
    gain = min(_MOST_GAIN, _GAIN * (_FEWEST_STEPS / steps) ** 0.5)  # a shorter fit has as far to go
    student = Student(objects, output_gain=gain).to(DEVICE).to(memory_format=torch.channels_last)

    def loss() -> Tensor:
        if next(numbers) == round(_DECOYS_FROM * steps):
            augmenter.decoys = find_decoys(student, examples, size)
        parts = zip(*(augmenter.sample() for _ in range(_BATCH)), strict=True)
        images, labels, unknown = (torch.from_numpy(np.stack(part)).to(DEVICE) for part in parts)
        with in_bf16():
            logits, _ = student(images.contiguous(memory_format=torch.channels_last))
        return segmentation_loss(logits.float(), labels, unknown)

    optimise(student, loss, steps, gain * _RATE, "Training the student", pretrained=student.backbone)
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in student.state_dict().items()})


def _finest_patches(height: int, width: int) -> int:
    """With these the student has a score for each pixel of the frame, and more would add only time."""
    return max(_FEWEST_PATCHES, height * width * OUTPUT_STRIDE**2 // STRIDE**2)


def segmentation_loss(logits: Tensor, labels: Tensor, unknown: Tensor) -> Tensor:
    """Cross-entropy, and Dice so that small objects count. Where an object is unknown (N, k), any pixel may be that
    object at little cost. Targets are each cell's shares of labels, which places edges within a cell."""
    classes = torch.arange(logits.shape[1], dtype=labels.dtype, device=labels.device)[:, None, None, None]
    by_cell = F.pixel_unshuffle(labels[:, None], 2 * OUTPUT_STRIDE)
    target = (by_cell[:, None] == classes).sum(2, dtype=torch.uint8) / by_cell.shape[1]
    # Not only background: a container's label takes in contents whose own was dropped.
    chance, unknown = logits.softmax(1), F.pad(unknown, (1, 0))[..., None, None]
    excused = _EXCUSED * chance * (unknown & (target == 0))
    chance = chance - excused + target * excused.sum(1, keepdim=True)
    entropy = -(target * chance.clamp(min=1e-7).log()).sum(1).mean()
    over = 0, 2, 3
    dice = 1 - (2 * (chance * target).sum(over) + 1) / ((chance**2 + target**2).sum(over) + 1)
    return 3 * entropy + dice[1:].mean()
