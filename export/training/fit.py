"""Behaviour cloning."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ocr_rt.policy.spec import ACTIONS_OUTPUT, GRIPPER_AND_DONE_OUTPUT
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.terminal.output import working

from ..models.action_scale import ActionForm
from ..models.cue_reader import CuedPolicy, CueReader
from ..models.policy import PolicyNetwork
from ..onnx_export import to_onnx
from ..optimise import DEVICE, History, optimise
from .finishing import Finishing
from .rearrange import rearranged
from .samples import PASSED, Arrays
from .variations import Variations

_STEPS, _BATCH = 4000, 64
_CHUNK_BATCH, _CHUNK_EPOCHS, _CHUNK_STEPS = 256, 300, (1000, 16_000)  # and the fewest and most steps
_MOST_MEASURED = 500  # of the training samples

Error = Callable[[np.ndarray, np.ndarray], float]  # an action space's


@dataclass(frozen=True)
class Recipe:
    head: str
    form: ActionForm
    error: Error
    steps: int | None = None
    seed: int = 0
    of_a_person: bool = False


@dataclass(frozen=True)
class Fitted:
    network: PolicyNetwork
    history: History


def fit(recipe: Recipe, arrays: Arrays, held_back: Arrays | None) -> Fitted:
    """An interrupted fit of the same data resumes."""
    torch.manual_seed(recipe.seed)
    data = {name: torch.from_numpy(array).to(DEVICE) for name, array in arrays.items()}
    network = PolicyNetwork(recipe.head, data, recipe.form).to(DEVICE)
    steps, batch, rate = _schedule(recipe, network, len(arrays["actions"]))
    draw = _drawing(data, recipe)

    def loss() -> Tensor:
        return network.loss(draw(torch.randint(len(data["actions"]), (batch,)).to(DEVICE)))

    def measure() -> dict[str, float]:
        sets = {"training": {name: array[:: 1 + len(array) // _MOST_MEASURED] for name, array in arrays.items()}}
        if held_back:
            sets["held back"] = held_back
        return {name: mean_error(predict(network, some), some, recipe.error) for name, some in sets.items()}

    settings = recipe.head, recipe.form.is_keyframes, steps, recipe.seed, recipe.of_a_person, str(network)
    key = fingerprint(settings, [checksum(array.tobytes()) for array in (recipe.form.origin, *arrays.values())])
    checkpoint = cache_folder("checkpoints") / f"{key}.pt"
    history = optimise(network, loss, steps, rate, "Training the policy", measure, checkpoint)
    return Fitted(network.cpu(), history)


def _schedule(recipe: Recipe, network: PolicyNetwork, samples: int) -> tuple[int, int, float]:
    """The steps, the batch's size and the learning rate."""
    if recipe.form.is_keyframes or not network.head.is_small:
        return recipe.steps or _STEPS, _BATCH, network.head.learning_rate
    steps = int(np.clip(round(_CHUNK_EPOCHS * samples / _CHUNK_BATCH, -2), *_CHUNK_STEPS))
    return recipe.steps or steps, _CHUNK_BATCH, network.head.learning_rate * (_CHUNK_BATCH / _BATCH) ** 0.5


def _drawing(data: dict[str, Tensor], recipe: Recipe) -> Callable[[Tensor], dict[str, Tensor]]:
    """From rows of the data to a batch, with every variation that suits it."""

    def drawn(rows: Tensor) -> dict[str, Tensor]:
        return _augmented({name: values[rows] for name, values in data.items()}, recipe)

    if "last_seen" not in data:
        return drawn
    vary, finish = Variations(data, recipe.form), Finishing(data)
    return lambda rows: finish(vary(drawn(rows), rows))


def _augmented(batch: dict[str, Tensor], recipe: Recipe) -> dict[str, Tensor]:
    if "points" in batch:
        return dict(rearranged(batch, recipe.form.is_keyframes, recipe.of_a_person))
    if "cropped" in batch:
        batch["vectors"][::2] = batch["cropped"][::2]
    return batch


def predict(network: PolicyNetwork, arrays: Arrays) -> np.ndarray:
    device = next(network.parameters()).device
    with torch.no_grad():
        actions, _ = network(*(values.to(device) for values in _inputs(network, arrays).values()))
    return actions.cpu().numpy()


def mean_error(predicted: np.ndarray, arrays: Arrays, error: Error) -> float:
    """Over the actions that are still ahead."""
    ahead = arrays["weights"] > PASSED
    return error(np.broadcast_to(predicted, arrays["actions"].shape)[ahead], arrays["actions"][ahead])


def export_policy(network: PolicyNetwork, arrays: Arrays, cues: CueReader | None = None) -> bytes:
    model: PolicyNetwork | CuedPolicy = network
    example = {name: array[:1] for name, array in arrays.items()}
    if cues:
        model, example["first_looks"] = CuedPolicy(network, cues), np.zeros_like(example["looks"])
    with working("Exporting the policy."):
        return to_onnx(
            model, _inputs(model, example), [ACTIONS_OUTPUT, GRIPPER_AND_DONE_OUTPUT], network.head.stores_half_weights
        )


def _inputs(network: PolicyNetwork | CuedPolicy, arrays: Arrays) -> dict[str, Tensor]:
    noise = np.random.default_rng(0).standard_normal(arrays["actions"].shape, np.float32)
    return {name: torch.from_numpy(noise if name == "noise" else arrays[name]) for name in network.inputs}
