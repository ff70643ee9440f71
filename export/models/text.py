"""The describer's text encoder. It runs once, in `train`, and is never exported."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn

from ocr_rt.errors import UsageError, WeightsError

from .describer import CLIP_REPOSITORY, find_describer, unwrapped
from .weights import download, load_weights

_WIDTH, _HEADS, _LAYERS, _MAX_TOKENS = 512, 8, 12, 77
_NAMES = {"attn.": "self_attn.", "mlp.c_fc": "linear1", "mlp.c_proj": "linear2", "ln_1": "norm1", "ln_2": "norm2"}


@torch.no_grad()
def encode_text(what: str, texts: Sequence[str]) -> np.ndarray:
    """float32 (n, 1024), in the space of that describer's vectors."""
    weights = {name: tensor.float() for name, tensor in unwrapped(_checkpoint(what)).items()}
    if "text_projection" not in weights:
        raise WeightsError(f"{what} has no text encoder, so it cannot tell instructions apart. Use liv or clip-rn50.")
    layer = nn.TransformerEncoderLayer(
        _WIDTH, _HEADS, 4 * _WIDTH, 0.0, lambda x: x * torch.sigmoid(1.702 * x), batch_first=True, norm_first=True
    )
    encoder = nn.TransformerEncoder(layer, _LAYERS, nn.LayerNorm(_WIDTH), enable_nested_tensor=False).eval()
    ours = (name for name in weights if name.startswith(("transformer.", "ln_final.")))
    load_weights(encoder, {_renamed(name): weights[name] for name in ours}, "CLIP's text encoder")
    tokenizer, vectors = Tokenizer.from_file(str(download(CLIP_REPOSITORY, "tokenizer.json"))), []
    tokenizer.no_truncation()
    tokenizer.no_padding()
    for text in texts:
        if len(tokens := tokenizer.encode(text).ids) > _MAX_TOKENS:
            raise UsageError(f"The instruction {text[:40]!r}... is over {_MAX_TOKENS} tokens long. Shorten it.")
        embedded = weights["token_embedding.weight"][tokens] + weights["positional_embedding"][: len(tokens)]
        mask = nn.Transformer.generate_square_subsequent_mask(len(tokens))
        vectors.append(encoder(embedded[None], mask)[0, -1] @ weights["text_projection"])
    return torch.stack(vectors).numpy()


def _checkpoint(what: str) -> Path:
    return download(CLIP_REPOSITORY, "open_clip_model.safetensors") if what == "clip-rn50" else find_describer(what)


def _renamed(name: str) -> str:
    name = name.replace("transformer.resblocks", "layers").replace("ln_final", "norm")
    for old, new in _NAMES.items():
        name = name.replace(old, new)
    return name
