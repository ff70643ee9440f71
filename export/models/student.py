"""The student: a segmenter small enough for the control loop."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .weights import download, load_weights, read_checkpoint

STRIDE = 16  # the input's sides are multiples of this
OUTPUT_STRIDE = 2
_WIDTH = 32
_STRAY = 0.1  # a blob under this share of the object's densest part, and away from it, is a mistake
_SPECK = 0.004  # of a window of 40x40 input pixels


def _conv(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Student(nn.Module):
    """image (N, 3, h, w) -> logits (N, objects + 1, h / 2, w / 2), the background first.

    The first block of each of ResNet-18's first three stages, and a narrow pyramid.
    """

    def __init__(self, objects: int) -> None:
        super().__init__()
        resnet = timm.create_model("resnet18")
        load_weights(resnet, read_checkpoint(download("timm/resnet18.a1_in1k")), "ResNet-18")
        self.fine = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool, resnet.layer1[0])
        self.middle, self.coarse = resnet.layer2[0], resnet.layer3[0]
        self.from_coarse, self.context = (
            _conv(256, 2 * _WIDTH, 1),
            _conv(2 * _WIDTH, 2 * _WIDTH, 3, dilation=2),
        )
        self.from_middle, self.mix = _conv(128, 2 * _WIDTH, 1), _conv(2 * _WIDTH, _WIDTH, 3)
        self.from_fine, self.refine = _conv(64, _WIDTH, 1), _conv(_WIDTH, _WIDTH, 3)
        self.classify = nn.Conv2d(_WIDTH, 4 * (objects + 1), 1)
        with torch.no_grad():
            self.classify.get_parameter("bias")[:4] += 3  # most pixels are background

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        middle = self.middle(fine)
        x = self.from_coarse(self.coarse(middle))
        x = self.mix(_doubled(x + self.context(x)) + self.from_middle(middle))
        x = self.refine(_doubled(x) + self.from_fine(fine))
        return F.pixel_shuffle(self.classify(x), 2)


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="nearest")


class StudentScores(nn.Module):
    """image (1, 3, h, w) -> scores (objects + 1, h / 2, w / 2), without stray blobs: one would stretch a box
    across the frame. Parts that an arm has split apart are kept."""

    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = student

    def forward(self, image: Tensor) -> Tensor:
        logits = self.student(image)
        background, objects = logits[:, :1], logits[:, 1:]
        claimed = (objects >= logits.amax(1, keepdim=True)).float()
        density = F.avg_pool2d(F.avg_pool2d(claimed, 4), 5, stride=1, padding=2)
        solid = density >= (_STRAY * density.amax((2, 3), keepdim=True)).clamp(min=_SPECK)
        near = F.interpolate(F.max_pool2d(solid.float(), 5, stride=1, padding=2), scale_factor=4, mode="nearest")
        return torch.cat([background, objects - 100 * (1 - near)], dim=1)[0]
