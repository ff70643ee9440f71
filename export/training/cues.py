"""Finding what in the objects' looks decides how a demonstration goes.

A what has dozens or thousands of values, which is enough to tell every demonstration from every other, and a network
that is given them all learns the demonstrations by heart. So looks must first earn their place. Some of how an episode
goes follows from its layout. If one object's first look predicts much of the rest, in episodes that the prediction was
not fitted to, then that prediction is a cue.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist, pdist

from ocr_rt.policy.memory import FirstLooks

from ..models.cue_reader import CueReader
from ..ridge import left_out_errors, ridge
from .samples import Arrays

_MOST_CUES, _FOLDS, _FEWEST_EPISODES = 4, 5, 10
_MOMENTS = 8  # of an episode, at which the robot's state is an outcome
_QUIET = 0.05  # of a value's range; and of the frame's size. An outcome that varies by less is none.
_LEAST_OF_REST, _LEAST_OF_ALL = 0.4, 0.2  # shares of an outcome's variance: that the layout leaves, and in all
_LEAST_EVIDENCE = 20  # twice the log of the likelihood ratio; chance gives that once in 100,000 tries
_MOST_ROWS = 2500  # that a cue is fitted to


@dataclass(frozen=True, eq=False)
class _Cue:
    slot: int  # of all cameras' objects
    weights: np.ndarray  # (D)
    offset: float
    left_out: np.ndarray  # (episodes): each one's value, by a fit to the others
    explains: float  # of its outcome's variance


@dataclass(frozen=True)
class Cues:
    reader: CueReader
    objects: tuple[int, ...]  # whose looks they are read from

    def of(self, part: Arrays) -> np.ndarray:
        """(T, C), through one episode."""
        memory, firsts = FirstLooks(), []
        for looks, where in zip(part["looks"], part["where"], strict=True):
            memory.add(looks, where)
            firsts.append(memory.kept)
        return self.reader(*map(torch.from_numpy, (part["looks"], part["where"], np.array(firsts)))).numpy()


def find_cues(parts: Sequence[Arrays]) -> Cues | None:
    """Each part is an episode, with its `looks` (T, V, k, D), `where` and `state`."""
    if len(parts) < _FEWEST_EPISODES:
        return None
    (cameras, objects), outcomes, cues = parts[0]["where"].shape[1:3], _outcomes(parts), list[_Cue]()
    while outcomes.size and len(cues) < _MOST_CUES:
        rest = _unexplained(parts, [cue.left_out for cue in cues], outcomes)
        found = [cue for slot in range(cameras * objects) if (cue := _best_cue(parts, slot, rest))]
        if not found:
            break
        cues.append(max(found, key=lambda cue: cue.explains))
    if not cues:
        return None
    slots = np.eye(cameras * objects)[[cue.slot for cue in cues]]
    arrays = slots, np.array([cue.weights for cue in cues]), np.array([cue.offset for cue in cues])
    reader = CueReader(*(torch.from_numpy(each).float() for each in arrays))
    return Cues(reader, tuple(sorted({cue.slot % objects for cue in cues})))


def _outcomes(parts: Sequence[Arrays]) -> np.ndarray:
    """(episodes, O), standardised: where the robot went, how far each object went, and which ended up together."""
    spans = np.ptp(np.vstack([part["state"] for part in parts]), axis=0)
    spans = np.maximum(spans, _QUIET * spans.max() + 1e-9)
    rows = []
    for part in parts:
        moments = np.linspace(0, len(part["state"]) - 1, _MOMENTS + 1)[1:].astype(int)
        first, last = (_first_seen(where)[..., :2] for where in (part["where"], part["where"][::-1]))
        travelled = np.linalg.norm(last - first, axis=-1)
        rows.append(np.concatenate([(part["state"][moments] / spans).ravel(), travelled.ravel(), *map(pdist, last)]))
    outcomes = np.array(rows)
    return _standardised(outcomes[:, outcomes.std(axis=0) > _QUIET])


def _unexplained(parts: Sequence[Arrays], cues: Sequence[np.ndarray], outcomes: np.ndarray) -> np.ndarray:
    """Of each outcome, by the best of a few fits to all else that a policy is told at the start."""
    sightings = np.array([_first_seen(part["where"]) for part in parts])
    told = [np.array([part[name][0] for part in parts]) for name in ("state", "instruction") if name in parts[0]]
    gaps = np.array([np.concatenate([pdist(view[:, :2]) for view in each]) for each in sightings])
    known = [*told[1:], *(cue[:, None] for cue in cues)]
    kernels = []
    for blocks in [sightings[..., :2], *known], [sightings[..., :2], gaps, *known], [sightings, gaps, told[0], *known]:
        layout = np.hstack([_unit_block(block) for block in blocks])
        kernels += [layout @ layout.T, np.exp(-cdist(layout, layout, "sqeuclidean") / (4 * len(blocks)))]
    errors = np.concatenate([left_out_errors(kernel, outcomes) for kernel in kernels])
    best = np.square(errors).sum(axis=1).argmin(axis=0)
    return errors[best, :, np.arange(outcomes.shape[1])].T


def _best_cue(parts: Sequence[Arrays], slot: int, rest: np.ndarray) -> _Cue | None:
    """It is judged on first looks alone. It is fitted to those, or to later looks too: they show the object from more
    places, if it stays the same."""
    seen = {}
    for episode, part in enumerate(parts):
        looks, where = (part[name].reshape(len(part[name]), -1, part[name].shape[3]) for name in ("looks", "where"))
        if len(some := looks[where[:, slot, -1] > 0, slot]):
            seen[episode] = some
    if len(seen) < _FEWEST_EPISODES:
        return None
    stride = -(-sum(map(len, seen.values())) // _MOST_ROWS)
    fits = [{episode: looks[part] for episode, looks in seen.items()} for part in (slice(1), slice(None, None, stride))]
    predicted = np.array([_cross_validated(fit, rest) for fit in fits])  # (fits, penalties, episodes, O)

    # Later looks can tell more than the first does, so each prediction is judged at its best scale.
    agreement, variance = (predicted * rest).mean(axis=2).clip(min=0), np.square(rest).mean(axis=0)
    explained = agreement**2 / np.maximum(np.square(predicted).mean(axis=2), 1e-12)
    least_share = max(_LEAST_OF_REST, 1 - np.exp(-_LEAST_EVIDENCE / len(seen)))
    explained *= explained >= np.maximum(least_share * variance, _LEAST_OF_ALL)
    if not explained.any():
        return None
    fit, penalty, outcome = np.unravel_index(explained.argmax(), explained.shape)
    weights = _fitted(fits[fit], rest)[0][penalty, :, outcome]
    values = np.array([looks[0] for looks in seen.values()]) @ weights
    scale, left_out = values.std(), predicted[fit, penalty, :, outcome]
    return _Cue(slot, weights / scale, -values.mean() / scale, left_out, explained.max())


def _cross_validated(looks: dict[int, np.ndarray], targets: np.ndarray) -> np.ndarray:
    """(penalties, episodes, O): for each episode's first look, by a fit to other episodes. Zero for one with none."""
    predictions = dict[int, np.ndarray]()
    for fold in range(_FOLDS):
        judged = list(looks)[fold::_FOLDS]
        weights, mean = _fitted({episode: looks[episode] for episode in looks.keys() - judged}, targets)
        predictions |= {episode: (looks[episode][0] - mean) @ weights for episode in judged}
    nothing = np.zeros_like(predictions[judged[0]])
    return np.stack([predictions.get(episode, nothing) for episode in range(len(targets))], axis=1)


def _fitted(looks: dict[int, np.ndarray], targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (penalties, D, O), and the mean of the first looks."""
    rows = np.vstack(list(looks.values()))
    wanted = np.repeat(targets[list(looks)], [len(each) for each in looks.values()], axis=0)
    return ridge(rows - rows.mean(axis=0), wanted), np.mean([each[0] for each in looks.values()], axis=0)


def _first_seen(where: np.ndarray) -> np.ndarray:
    """(V, k, 10), from (T, V, k, 10)."""
    return np.take_along_axis(where, where[..., -1:].argmax(axis=0)[None], axis=0)[0]


def _unit_block(values: np.ndarray) -> np.ndarray:
    """(episodes, n), with a variance of 1 in all."""
    flat = values.reshape(len(values), -1).astype(float)
    return _standardised(flat) / max(1, flat.shape[1]) ** 0.5


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-3)
