"""The describer: LIV, or the CLIP ResNet-50 that LIV started from."""

from pathlib import Path

import timm
import torch
from timm.models.byobnet import ByobNet, checkpoint_filter_fn
from torch import Tensor, nn

from ocr_rt.errors import WeightsError
from ocr_rt.manifest import Normalisation

from .weights import download, load_weights, read_checkpoint

SIZE = 224
CLIP = Normalisation(mean=(0.48145466, 0.4578275, 0.40821073), std=(0.26862954, 0.26130258, 0.27577711))
_INSTEAD = "`--what clip-rn50` is the same architecture, with the weights that LIV started from."


def find_describer(what: str) -> Path:
    if what == "liv":
        return download("jasonyma/LIV", "model.pt", advice=f"Give its model.pt as `--what PATH`. {_INSTEAD}")
    if what == "clip-rn50":
        return download("timm/resnet50_clip.openai")
    if not Path(what).is_file():
        raise WeightsError(f"--what {what!r} is not liv, clip-rn50 or the path of LIV's model.pt.")
    return Path(what)


def load_describer(checkpoint: Path) -> ByobNet:
    """From LIV's model.pt, or a state dictionary with OpenAI's or timm's names."""
    content = read_checkpoint(checkpoint)
    weights = content.get("liv", content)
    weights = {name.removeprefix("module.").removeprefix("model."): value for name, value in weights.items()}
    model = timm.create_model("resnet50_clip")
    load_weights(model, checkpoint_filter_fn(weights, model), "LIV's or CLIP's ResNet-50")
    return model.eval()


class Describer(nn.Module):
    """images (N, 3, 224, 224) -> vectors (N, 1024), as the stock model gives them.

    Its attention pool has one query. So the query is projected back onto the features, and the value projection
    comes after the weighted sum: two products with one token, where the stock model makes them with fifty.
    """

    def __init__(self, model: ByobNet) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        pool = self.model.head
        tokens = self.model.forward_features(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([tokens.mean(1, keepdim=True), tokens], dim=1) + pool.pos_embed
        by_head = pool.num_heads, pool.head_dim, -1
        query = (pool.q(tokens[:, 0]) * pool.scale).unflatten(1, by_head[:2]).transpose(0, 1)  # (heads, N, d)
        probes = (query @ pool.k.weight.view(by_head)).transpose(0, 1)  # the keys' bias cancels in the softmax
        mixed = (probes @ tokens.transpose(1, 2)).softmax(-1) @ tokens  # (N, heads, C)
        values = mixed.transpose(0, 1) @ pool.v.weight.view(by_head).transpose(1, 2)
        return pool.proj(values.transpose(0, 1).flatten(1) + pool.v.bias)
