"""The kernels of csrc/.

Arrays are C-contiguous, and either all NumPy arrays (the call returns when done) or all GPU memory with
`__cuda_array_interface__` (the call is queued on `stream`). Results go into the array that is passed.
"""

from collections.abc import Sequence

HAS_CUDA: bool
INSTRUCTION_SETS: list[str]  # those that SparseNetwork can use on this processor, fastest first

def masked_crop(
    image: object,
    labels: object | None,
    out: object,
    mean: Sequence[float],
    std: Sequence[float],
    first_label: int = 0,
    window: Sequence[int] | None = None,
    stream: int = 0,
) -> None:
    """Fills out, float32 (N, 3, h, w), from image, uint8 (H, W, 3), and labels, uint8 (H, W).

    out[n] is the image, black outside label first_label + n (label 0 keeps it whole), cut to the window
    (x0, y0, x1, y1), resized bilinearly, divided by 255 and normalised.
    """

def mask_nms(
    masks: object,
    foreground: object,
    keep: object,
    scratch: object,
    max_overlap: float,
    max_background: float,
    stream: int = 0,
) -> None:
    """Fills keep, int32 (N), with the indices chosen among masks, uint8 (N, H, W), and then -1.

    In decreasing order of area within foreground, uint8 (H, W), a mask is chosen unless over max_background
    of it lies outside the foreground, or over max_overlap on masks already chosen. scratch is uint64
    (nms_scratch_words(N, H * W)).
    """

def nms_scratch_words(count: int, pixels: int) -> int: ...
def roi_pool(features: object, masks: object, out: object, stream: int = 0) -> None:
    """Fills out, float32 (N, C), with the mean of features, float32 (h, w, C), under masks, uint8 (N, H, W)."""

def roi_pool_labels(features: object, labels: object, out: object, stream: int = 0) -> None:
    """The same, for the masks of labels 1 to N in uint8 (H, W)."""

def paint_labels(scores: object, out: object, image: object | None = None, stream: int = 0) -> None:
    """Fills out, uint8 (H, W), with the best class of scores, float32 (C, h, w), resized bilinearly.

    With an image, uint8 (H, W, 3), the resizing is bilateral, so that the labels' edges fall on the image's.
    """

def measure_labels(labels: object, where: object, skew: object, stream: int = 0) -> None:
    """Fills where, float32 (N, 10), and skew, float32 (N, 4), for labels 1 to N of labels, uint8 (H, W). A label with
    no pixel gets zeros.

    A where begins with the centroid, the box and the root of the area, in units of the image's size. Then come the
    cosine and sine of twice the long axis's angle, scaled from 0 for a disc to 1 for a line. Then 1.

    A skew tells a shape from itself turned half round. With z a pixel's place from the centroid, as a complex number
    of mean square 1, it holds the means of z |z|² and of z³. They turn once and three times as the shape turns once.
    """

class SparseNetwork:
    """A residual network in int16, on the CPU, that computes only what differs from its result on a blank image.

    Layer 0 is the image (3, height, width), and `blank` its colour where it is empty. With a `reach` in pixels,
    layers of stride 8 or less also skip what lies further than that from anything not blank. For one thread at a time.
    """

    def __init__(
        self, height: int, width: int, blank: Sequence[float], instructions: str, threads: int, reach: int | None = None
    ) -> None: ...
    def convolve(
        self,
        input: int,
        weights: object,
        bias: object,
        stride: int,
        padding: int,
        residual: int | None = None,
        relu: bool = False,
    ) -> int:
        """Adds a layer and returns its number. weights are float32 (O, I, size, size), with O a multiple of 32."""

    def average(self, input: int, size: int) -> int:
        """Adds a layer that averages blocks of size by size pixels."""

    def run(self, images: object, out: object, rows: Sequence[int]) -> float:
        """Fills those rows of out, float32 (N, C, h, w), with the last layer's values for images, float32
        (N, 3, height, width). Returns the multiplications made, in units of a whole image's."""
