"""Training a policy of whole pictures for a given time."""

import io
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ocr_rt.episodes.source import open_source
from ocr_rt.export.models.layers import Standardise
from ocr_rt.policy.columns import ACTION, STATE
from ocr_rt.storage.files import write_bytes
from ocr_rt.terminal.output import say

from .peers import Look, Peer
from .pixel_networks import Act, Cnn

_CHUNK, _PLAYED = 16, 8  # steps
_MEAN, _SPREAD = 0.45, 0.225  # of ImageNet's pixels


def trained(kind: str, demonstrations: Path, seconds: float, weights: Path) -> Peer:
    images, states, chunks = _samples(demonstrations)
    state_scale, action_scale = Standardise(states, 1e-3), Standardise(chunks[:, 0], 1e-3)
    torch.manual_seed(0)
    network = (Act if kind == "act" else Cnn)(_standardised(images[:1]).shape[1:], states.shape[1], chunks.shape[1:])
    if not weights.exists():
        _train(network, images, state_scale(states), action_scale(chunks), seconds)
        torch.save(network.state_dict(), saved := io.BytesIO())
        write_bytes(weights, saved.getvalue())
    network.load_state_dict(torch.load(weights))
    network.eval()

    def play(look: Look) -> Iterator[np.ndarray]:
        while True:
            image, state = (torch.from_numpy(each)[None] for each in look())
            with torch.no_grad():
                chunk = action_scale.undo(network(_standardised(image), state_scale(state.float())))
            yield from chunk[0, :_PLAYED].numpy()

    return play


def _samples(demonstrations: Path) -> tuple[Tensor, Tensor, Tensor]:
    """Every frame, with its state and its chunk. Past an episode's end, its last action is repeated."""
    images, states, chunks = list[np.ndarray](), [], []
    for episode in open_source(demonstrations).episodes.values():
        assert episode.columns is not None
        columns = episode.columns()
        length = len(columns[STATE])
        images += episode.first.read(range(length))
        states.append(columns[STATE])
        chunks.append(columns[ACTION][np.minimum(np.arange(length)[:, None] + np.arange(_CHUNK), length - 1)])
    return (
        torch.from_numpy(np.stack(images)),
        torch.tensor(np.vstack(states)).float(),
        torch.tensor(np.vstack(chunks)).float(),
    )


def _standardised(images: Tensor) -> Tensor:
    return (images.permute(0, 3, 1, 2) / 255 - _MEAN) / _SPREAD


def _train(network: Act | Cnn, images: Tensor, states: Tensor, chunks: Tensor, seconds: float) -> None:
    """The rate rises for a twentieth of the time, and then falls to nothing."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=1e-4, fused=True)
    began, steps = time.process_time(), 0
    cpu_seconds = seconds * len(os.sched_getaffinity(0))  # so that another process takes none of its time
    while (spent := (time.process_time() - began) / cpu_seconds) < 1:
        optimiser.param_groups[0]["lr"] = network.learning_rate * min(20 * spent, 1 - spent)
        rows = torch.randint(len(images), (network.batch,))
        optimiser.zero_grad()
        network.loss(_standardised(images[rows]), states[rows], chunks[rows]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimiser.step()
        steps += 1
    say(f"It took {steps} steps of {network.batch} samples.")
