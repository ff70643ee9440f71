"""The describer: LIV, the CLIP ResNet-50 that LIV started from, or VIP."""

from pathlib import Path

import timm
import torch
import torchvision
from timm.models.byobnet import ByobNet, checkpoint_filter_fn
from torch import Tensor, nn

from ocr_rt.errors import WeightsError
from ocr_rt.perception.image import IMAGENET
from ocr_rt.perception.spec import Normalisation

from .weights import StateDict, download, download_url, load_weights, read_checkpoint

SIZE = 224
CLIP = Normalisation(mean=(0.48145466, 0.4578275, 0.40821073), std=(0.26862954, 0.26130258, 0.27577711))
CLIP_REPOSITORY = "timm/resnet50_clip.openai"
_VIP = "https://pytorch.s3.amazonaws.com/models/rl/vip/model.pt"
_INSTEAD = "`--what clip-rn50` is the same architecture, with the weights that LIV started from."


def find_describer(what: str) -> Path:
    if what == "liv":
        return download("jasonyma/LIV", "model.pt", advice=f"Give its model.pt as `--what PATH`. {_INSTEAD}")
    if what == "clip-rn50":
        return download(CLIP_REPOSITORY)
    if what == "vip":
        return download_url(_VIP, "vip.pt", advice="Give its model.pt as `--what PATH`.")
    if not Path(what).is_file():
        raise WeightsError(f"--what {what!r} is not liv, clip-rn50, vip or the path of LIV's or VIP's model.pt.")
    return Path(what)


def unwrapped(checkpoint: Path) -> StateDict:
    """From LIV's or VIP's model.pt, or a plain state dictionary."""
    content = read_checkpoint(checkpoint)
    weights = content.get("liv", content.get("vip", content))
    return {name.removeprefix("module.").removeprefix("model."): value for name, value in weights.items()}


def normalisation(checkpoint: Path) -> Normalisation:
    return IMAGENET if _is_vip(unwrapped(checkpoint)) else CLIP


def load_describer(checkpoint: Path) -> nn.Module:
    """The stock model: torchvision's ResNet-50 for VIP, and timm's CLIP for weights with OpenAI's or timm's names."""
    if _is_vip(weights := unwrapped(checkpoint)):
        model = torchvision.models.resnet50(num_classes=1024)
        convnet = {name.removeprefix("convnet."): weights[name] for name in weights if name.startswith("convnet.")}
        load_weights(model, convnet, "VIP's ResNet-50")
    else:
        model = timm.create_model("resnet50_clip")
        load_weights(model, checkpoint_filter_fn(weights, model), "LIV's or CLIP's ResNet-50")
    return model.eval()


def quickest(model: nn.Module) -> nn.Module:
    return Describer(model) if isinstance(model, ByobNet) else model


def _is_vip(weights: StateDict) -> bool:
    return any(name.startswith("convnet.") for name in weights)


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
