"""SAM as two static graphs, built on segment-anything's modules whichever form its weights came in.

Stock SAM pads every image to 1024x1024. Here the image fills the top left of that canvas and the padding
is never computed: position embeddings are cut to size, not stretched, so each keeps its trained meaning.
"""

import re
from pathlib import Path

import torch
from segment_anything import sam_model_registry
from segment_anything.modeling import Sam
from torch import Tensor, nn

from ocr_rt.errors import WeightsError

from .weights import StateDict, download, load_weights, read_checkpoint

PATCH = 16
HUB_MODELS = {
    "vit-b": "facebook/sam-vit-base",
    "vit-l": "facebook/sam-vit-large",
    "vit-h": "facebook/sam-vit-huge",
}
_SIZE_BY_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
_META_NAMES = [  # from transformers' names, in this order
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"layer_norm", "norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"(prediction_head|mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.proj_out\.", ".layers.2."),
    (
        r"^(shared_image|prompt_encoder\.shared)_embedding.*",
        "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
    ),
]


def find_sam(name_or_path: str) -> Path:
    if name_or_path in HUB_MODELS:
        return download(HUB_MODELS[name_or_path])
    if not Path(name_or_path).is_file():
        raise WeightsError(
            f"--sam {name_or_path!r} is neither a file nor one of {', '.join(HUB_MODELS)}. "
            "A file is one of Meta's checkpoints, such as sam_vit_b_01ec64.pth."
        )
    return Path(name_or_path)


def load_sam(checkpoint: Path) -> Sam:
    weights = read_checkpoint(checkpoint)
    if "vision_encoder.pos_embed" in weights:
        weights = _with_meta_names(weights)
    positions = weights.get("image_encoder.pos_embed")
    if positions is None or positions.shape[-1] not in _SIZE_BY_WIDTH:
        raise WeightsError(f"{checkpoint} is not a checkpoint of SAM ViT-B, ViT-L or ViT-H.")
    sam = sam_model_registry[_SIZE_BY_WIDTH[positions.shape[-1]]]()
    load_weights(sam, weights, "SAM's weights")
    return sam.eval()


def _with_meta_names(weights: StateDict) -> StateDict:
    renamed = {}
    for name, tensor in weights.items():
        for pattern, replacement in _META_NAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    return renamed


class SamEncoder(nn.Module):
    """image (1, 3, 16 * rows, 16 * columns) -> embedding (1, 256, rows, columns). Takes over `sam`'s encoder."""

    def __init__(self, sam: Sam, rows: int, columns: int) -> None:
        super().__init__()
        self.encoder = encoder = sam.image_encoder
        encoder.pos_embed = nn.Parameter(encoder.pos_embed[:, :rows, :columns].clone())
        for block in encoder.blocks:
            if block.window_size == 0:
                block.attn.rel_pos_h = _nearest_offsets(block.attn.rel_pos_h, rows)
                block.attn.rel_pos_w = _nearest_offsets(block.attn.rel_pos_w, columns)

    def forward(self, image: Tensor) -> Tensor:
        return self.encoder(image)


def _nearest_offsets(table: Tensor, size: int) -> nn.Parameter:
    centre = len(table) // 2
    return nn.Parameter(table[centre - size + 1 : centre + size].clone())


class SamDecoder(nn.Module):
    """embedding, points (B, 2, 2) in the encoder's pixels, kinds (B, 2) -> logits (B, 4, 4 * rows, 4 * columns)
    and predicted IoU (B, 4). A kind is -1 for no point, 1 for one on the object, 2 and 3 for a box's corners.
    Mask 0 answers a box; masks 1 to 3 are the three readings of a point."""

    def __init__(self, sam: Sam, rows: int, columns: int) -> None:
        super().__init__()
        self.prompts, self.decoder = sam.prompt_encoder, sam.mask_decoder
        self.positions = nn.Buffer(self.prompts.get_dense_pe()[:, :, :rows, :columns].clone())
        kinds = [self.prompts.not_a_point_embed, *self.prompts.point_embeddings]
        self.kinds = nn.Buffer(torch.cat([kind.weight.detach() for kind in kinds]))

    def forward(self, embedding: Tensor, points: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
        decoder, batch = self.decoder, len(points)
        where = self.prompts.pe_layer._pe_encoding((points + 0.5) / self.prompts.input_image_size[0])
        prompts = where * (kinds >= 0)[..., None] + self.kinds[kinds.long() + 1]
        queries = torch.cat([decoder.iou_token.weight, decoder.mask_tokens.weight]).expand(batch, -1, -1)
        image = (embedding + self.prompts.no_mask_embed.weight[..., None, None]).expand(batch, -1, -1, -1)
        tokens, pixels = decoder.transformer(image, self.positions, torch.cat([queries, prompts], dim=1))
        pixels = decoder.output_upscaling(pixels.transpose(1, 2).reshape(image.shape))
        filters = torch.stack([mlp(tokens[:, 1 + i]) for i, mlp in enumerate(decoder.output_hypernetworks_mlps)], 1)
        logits = (filters @ pixels.flatten(2)).unflatten(2, pixels.shape[2:])
        return logits, decoder.iou_prediction_head(tokens[:, 0])
