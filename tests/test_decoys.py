"""Which of a student's sightings are shown to it again, as something else than the object."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ocr_rt.export.teaching.augment import CANVAS, Augmenter
from ocr_rt.export.teaching.decoys import Decoy, find_decoys
from ocr_rt.export.teaching.labelling import Example

SIZE = 96, 128
HOME, ELSEWHERE, BIN = np.s_[8:24, 8:24], np.s_[64:72, 96:104], np.s_[40:64, 48:80]
CLEAR, FAINT = 255, 150


class SeesRedAsPaper(torch.nn.Module):
    """Its lead for the paper grows with a pixel's red, and that for the bin with its blue."""

    def forward(self, image):
        red, _, blue = F.avg_pool2d(image, 2).unbind(1)
        return torch.stack([torch.zeros_like(red), 4 * red, 4 * blue], dim=1), None


def example(episode, red, at, is_labelled=False):
    rgb, labels = np.zeros((*SIZE, 3), np.uint8), np.zeros(SIZE, np.uint8)
    rgb[BIN], labels[BIN] = (0, 0, CLEAR), 2
    rgb[at] = red, 0, 0
    if is_labelled:
        labels[at] = 1
    return Example(episode, 0, rgb, labels)


FIRST = example("first", CLEAR, HOME, is_labelled=True)


def test_a_faint_sighting_away_from_the_object_is_a_decoy():
    (decoy,) = find_decoys(SeesRedAsPaper(), [FIRST, example("first", FAINT, ELSEWHERE)], SIZE)
    assert (decoy.example, decoy.slot) == (1, 0)
    np.testing.assert_allclose(decoy.place, (100, 68), atol=4)


@pytest.mark.parametrize(
    "other",
    [
        pytest.param(example("first", CLEAR, ELSEWHERE), id="clear"),
        pytest.param(example("first", FAINT, HOME), id="where it has lain"),
        pytest.param(example("first", FAINT, np.s_[48:56, 56:64]), id="in a container"),
        pytest.param(example("second", FAINT, ELSEWHERE), id="in an episode with no label"),
    ],
)
def test_what_may_be_the_object_unlabelled_is_no_decoy(other):
    assert find_decoys(SeesRedAsPaper(), [FIRST, other], SIZE) == []


def test_only_a_crop_around_a_decoy_says_that_the_object_is_not_there():
    def crops_without_paper(decoys):
        hidden = Example("first", 1, FIRST.rgb, np.zeros(SIZE, np.uint8))
        augmenter = Augmenter([FIRST, hidden], 2, CANVAS // 2, seed=0)
        augmenter.decoys = decoys
        return sum(augmenter.sample()[2].tolist() == [False, True] for _ in range(100))

    assert crops_without_paper([]) == 0
    assert 5 < crops_without_paper([Decoy(1, 0, np.array([100.0, 68.0]), lead=2.0)] * 5) < 30
