"""Training the student on SAM's labels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ocr_rt.perception.image import resize_input
from ocr_rt.plan import Files, graph_file

from ..models.student import OUTPUT_STRIDE, STRIDE, Student, StudentScores
from ..onnx_export import to_onnx
from ..optimise import optimise
from ..pretrained_graphs import patch_grid
from .augment import Augmenter
from .labelling import Example

STEPS = 1300
_BATCH = 12
_PATCHES = 20 * 15  # 320x240


def distil(examples: Sequence[Example], objects: int, steps: int, seed: int) -> Files:
    height, width = examples[0].labels.shape
    rows, columns = patch_grid(height, width, _PATCHES)
    augmenter = Augmenter(examples, objects, columns * STRIDE, seed)
    torch.manual_seed(seed)
    student = Student(objects).to(memory_format=torch.channels_last)

    def loss() -> Tensor:
        parts = zip(*(augmenter.sample() for _ in range(_BATCH)), strict=True)
        images, labels, unknown = (torch.from_numpy(np.stack(part)) for part in parts)
        return segmentation_loss(student(images.contiguous(memory_format=torch.channels_last)), labels, unknown)

    optimise(student, loss, steps, 3e-3, "Training the student")
    model = StudentScores(student.to(memory_format=torch.contiguous_format))
    image = torch.from_numpy(resize_input(examples[0].rgb, rows * STRIDE, columns * STRIDE))
    return {graph_file("student"): to_onnx(model, {"image": image}, ["scores"], half_weights=True)}


def segmentation_loss(logits: Tensor, labels: Tensor, unknown: Tensor) -> Tensor:
    """Cross-entropy, and Dice so that small objects count. Where an object is unknown (N, k), any pixel may be that
    object at no cost. Targets are each cell's shares of labels, which places edges within a cell."""
    classes = torch.arange(logits.shape[1], dtype=labels.dtype)[:, None, None]
    target = F.avg_pool2d((labels[:, None] == classes).float(), 2 * OUTPUT_STRIDE)
    # Not only background: a container's label takes in contents whose own was dropped.
    chance, unknown = logits.softmax(1), F.pad(unknown, (1, 0))[..., None, None]
    excused = chance * (unknown & (target == 0))
    chance = chance - excused + target * excused.sum(1, keepdim=True)
    entropy = -(target * chance.clamp(min=1e-7).log()).sum(1).mean()
    over = 0, 2, 3
    dice = 1 - (2 * (chance * target).sum(over) + 1) / ((chance**2 + target**2).sum(over) + 1)
    return 3 * entropy + dice[1:].mean()
