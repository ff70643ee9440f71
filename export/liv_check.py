"""`python -m ocr_rt.export.liv_check`: whether LIV's real weights, loaded here, give the cosines that its makers do."""

from pathlib import Path
from typing import Annotated

import torch
from PIL import Image
from torchvision.transforms import functional as T
from typer import Argument, Option

from ocr_rt.errors import WeightsError
from ocr_rt.terminal.program import main_of

from .models.describer import CLIP, SIZE, find_describer, load_describer, quickest
from .models.text import encode_text

EXPECTED = {"open microwave": 0.1151, "close microwave": -0.0151, "wipe floor": -0.0997}
TOLERANCE = 0.005


def liv_check(
    image: Annotated[Path, Argument(help="sample_video/frame_0000033601.jpg, from github.com/penn-pal-lab/LIV.")],
    what: Annotated[str, Option(help="liv, or the path of its model.pt.")] = "liv",
) -> None:
    """Check LIV's weights, with its own preprocessing, against its published example."""
    pixels = T.to_tensor(Image.open(image).convert("RGB"))
    pixels = T.normalize(T.center_crop(T.resize(pixels, SIZE, antialias=False), SIZE), CLIP.mean, CLIP.std)
    with torch.no_grad():
        seen = quickest(load_describer(find_describer(what)))(pixels[None])
    cosines = torch.cosine_similarity(seen, torch.from_numpy(encode_text(what, list(EXPECTED)))).tolist()
    for (words, expected), cosine in zip(EXPECTED.items(), cosines, strict=True):
        print(f"{words}: {cosine:.4f}, and LIV's example gives {expected:.4f}")
    if max(abs(a - b) for a, b in zip(cosines, EXPECTED.values(), strict=True)) > TOLERANCE:
        raise WeightsError(f"They differ by over {TOLERANCE}: these are not LIV's weights, or not its picture.")
    print("They agree.")


if __name__ == "__main__":
    main_of(liv_check)
