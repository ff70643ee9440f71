"""The student: one network, small enough for the control loop, that gives both where and what."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocr_rt.perception.slots import LOOK

from .weights import download, load_weights, read_checkpoint

STRIDE = 16  # the input's sides are multiples of this
OUTPUT_STRIDE = 2
_WIDTH = 32
_LEAST_LEAD = 3.0  # logits over the next class, which an object must reach somewhere to count as seen
_CLEAR_LEAD = 4.5  # and to count as seen against another object
_SLIVER = 12  # cells of four input pixels a side; less than this is faint only for being small
_SURE_SHARE = 0.5  # of the object's best lead, at which a piece is sure
_JOINS = 12  # steps of four input pixels
_RIM = 1.5  # logits: an edge errs towards taking in the whole object
_NEVER = 100.0


def _conv(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _frozen(convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Module:
    return nn.utils.fuse_conv_bn_eval(convolution.eval(), norm.eval()).requires_grad_(False)


class Student(nn.Module):
    """image (N, 3, h, w) -> logits (N, objects + 1, h / 2, w / 2), the background first; and the maps (N, 192, h / 8,
    w / 8) that its head for `looks` reads.

    The first block of each of ResNet-18's first three stages, and a narrow pyramid. The stem and the first stage
    stay as they were pretrained: they take half of a step's time, and they keep the looks that masks do not need.
    """

    def __init__(self, objects: int, pretrained: bool = True, output_gain: float = 1.0) -> None:
        super().__init__()
        resnet = timm.create_model("resnet18")
        if pretrained:
            load_weights(resnet, read_checkpoint(download("timm/resnet18.a1_in1k")), "ResNet-18")
        self.stem = nn.Sequential(_frozen(resnet.conv1, resnet.bn1), resnet.act1)
        block = resnet.layer1[0]
        block.conv1, block.bn1 = _frozen(block.conv1, block.bn1), nn.Identity()
        block.conv2, block.bn2 = _frozen(block.conv2, block.bn2), nn.Identity()
        self.fine = nn.Sequential(resnet.maxpool, block)
        self.middle, self.coarse = resnet.layer2[0], resnet.layer3[0]
        self.from_coarse = _conv(256, 2 * _WIDTH, 1)
        self.context = _conv(2 * _WIDTH, 2 * _WIDTH, 3, dilation=2)
        self.from_middle, self.mix = _conv(128, 2 * _WIDTH, 1), _conv(2 * _WIDTH, _WIDTH, 3)
        self.from_fine, self.refine = _conv(64, _WIDTH, 1), _conv(_WIDTH, _WIDTH, 3)
        self.classify = nn.Conv2d(_WIDTH, 4 * (objects + 1), 1)
        self.edges = nn.Conv2d(64, objects + 1, 1, bias=False)
        self.looks = nn.Conv2d(64 + 128, LOOK, 1)
        nn.init.zeros_(self.edges.weight)
        with torch.no_grad():
            self.refine.get_parameter("1.weight").mul_(output_gain)
            self.classify.get_parameter("bias")[:4] += 3  # most pixels are background

    @property
    def backbone(self) -> nn.ModuleList:
        """What is pretrained, and learns on."""
        return nn.ModuleList([self.middle, self.coarse])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(stem := self.stem(image))
        middle = self.middle(fine)
        x = self.from_coarse(self.coarse(middle))
        x = self.mix(_doubled(x + self.context(x)) + self.from_middle(middle))
        x = self.refine(_doubled(x) + self.from_fine(fine))
        return F.pixel_shuffle(self.classify(x), 2) + self.edges(stem), torch.cat(
            [F.avg_pool2d(fine, 2), middle], dim=1
        )


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="nearest")


class StudentGraph(nn.Module):
    """image (1, 3, h, w) -> scores (objects + 1, h / 2, w / 2), and features (h / 8, w / 8, LOOK)."""

    OUTPUTS = "scores", "features"

    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = student

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, maps = self.student(image)
        return scores_of(logits), self.student.looks(maps)[0].permute(1, 2, 0)


def leads_of(logits: Tensor) -> Tensor:
    """(N, objects, h, w): by how much each object is ahead of the next class, where it is the best."""
    second = torch.where(logits == logits.amax(1, keepdim=True), -_NEVER, logits).amax(1, keepdim=True)
    return (logits[:, 1:] - second).relu()


def scores_of(logits: Tensor) -> Tensor:
    """An object keeps the pieces that it is sure of, with whatever joins on to them. A doubtful piece elsewhere would
    stretch its box across the frame, or take a part of a look-alike, so it goes to the next best class. So does a
    faint object against a clear one: while it is away, a side of the other that was never taught can pass for it."""
    background, objects, lead = logits[:, :1], logits[:, 1:], leads_of(logits)
    sureness = F.max_pool2d(F.avg_pool2d(lead, 3, stride=1, padding=1), 2)
    peak = lead.amax((2, 3), keepdim=True)
    sure = ((peak >= _LEAST_LEAD) & (sureness >= _SURE_SHARE * sureness.amax((2, 3), keepdim=True))).to(lead.dtype)
    kept, claimed = sure, (F.max_pool2d(lead, 2) > 0).to(lead.dtype)
    for _ in range(_JOINS):
        kept = _grown(kept) * claimed
    near = _grown(kept)
    is_clear = (peak >= _CLEAR_LEAD).to(lead.dtype)
    is_faint = (1 - is_clear) * (kept.sum((2, 3), keepdim=True) >= _SLIVER).to(lead.dtype)
    near = near * (1 - is_faint * _lies_against(near, sure * is_clear))
    return torch.cat([background - _RIM, objects - _NEVER * (1 - _doubled(near))], dim=1)[0]


def _lies_against(near: Tensor, pieces: Tensor) -> Tensor:
    """1 for each object that is beside any of those pieces."""
    return (_grown(near) * pieces.amax(1, keepdim=True)).amax((2, 3), keepdim=True)


def _grown(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 3, stride=1, padding=1)
