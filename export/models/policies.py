"""The paper's two policies: self-attention over the slots, and an MLP over their concatenation."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .anchors import Anchors

INPUTS = "vectors", "where", "state", "instruction"
WIDTH, HEADS = 256, 4
_WHAT_WIDTH = 32
_WHAT_DROPOUT = 0.5
_HIDDEN = 0.05  # of slots in training; the arm hides objects too seldom for demonstrations to teach it
_POSITION_NOISE, _HOLDING = 0.02, 0.75  # m; and how much less once the gripper has closed
_UNIT, _STRAY = 0.1, 0.02  # m: of an anchor, and of a step away from it


class Standardise(nn.Module):
    def __init__(self, values: Tensor, least: float, shared: bool = False) -> None:
        """A `shared` scale keeps a vector's shape, and so does not blow up its quiet dimensions."""
        super().__init__()
        spread = values.std(0, correction=0)
        if shared:
            spread = spread.square().mean(-1, keepdim=True).sqrt()
        self.mean, self.scale = nn.Buffer(values.mean(0)), nn.Buffer(spread.clamp(min=least))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale

    def undo(self, values: Tensor) -> Tensor:
        return values * self.scale + self.mean


class Concatenate(nn.Module):
    """The paper's equation 1."""

    def __init__(self, slots: int, slot_size: int, context_size: int) -> None:
        super().__init__()
        self.width = slots * slot_size + context_size

    def forward(self, slots: Tensor, context: Tensor) -> Tensor:
        return torch.cat([slots.flatten(1), context], dim=1)


class Attend(nn.Module):
    """The paper's equation 2: one layer of self-attention, then a sum over the tokens. The state and the
    instruction make one more token, which also sets how much each slot counts."""

    def __init__(self, slots: int, slot_size: int, context_size: int) -> None:
        super().__init__()
        self.width = WIDTH
        self.slot, self.context = nn.Linear(slot_size, WIDTH), nn.Linear(context_size, WIDTH)
        self.identity = nn.Parameter(0.5 * torch.randn(slots + 1, WIDTH))
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.gate = nn.Linear(context_size, slots + 1)

    def forward(self, slots: Tensor, context: Tensor) -> Tensor:
        tokens = F.silu(torch.cat([self.slot(slots), self.context(context)[:, None]], dim=1) + self.identity)
        tokens = tokens * torch.sigmoid(self.gate(context))[..., None]
        # Written with no transposes: OpenVINO 2026.5 drops the last one when tokens are as many as heads.
        query, key, value = self.qkv(tokens).unflatten(2, (3, HEADS, -1)).unbind(2)
        scores = (query[:, :, None] * key[:, None]).sum(4, keepdim=True) * (WIDTH // HEADS) ** -0.5
        attended = (scores.softmax(2) * value[:, None]).sum(2).flatten(2)
        return (tokens + self.out(attended)).sum(1)


POLICIES: dict[str, type[Attend | Concatenate]] = {"attention": Attend, "mlp": Concatenate}


class Policy(nn.Module):
    """vectors (N, V, k + 1, D), where (N, V, k, 10), state (N, S), instruction (N, D) -> places (N, W, P), flags (N, W
    or 1, 2), for V cameras. It takes those of INPUTS that its data has.

    A hundred demonstrations are few, and thousands of vector values can name each one. So in training whole
    vectors are dropped. For keyframes the tool's position is jittered: it points at the target, but only until that
    moves. Steps are predicted from where the arm is.
    """

    def __init__(self, kind: str, data: Mapping[str, Tensor], actions: str = "keyframes") -> None:
        super().__init__()
        self.inputs, self._jitters = [name for name in INPUTS if name in data], actions == "keyframes"
        places, views, count = data["places"], *data["vectors"].shape[1:3]
        self._relative = not self._jitters and (actions != "raw" or data["state"].shape[1] == places.shape[2])
        self._shapes = places.shape[1:], data["flags"].shape[1:]
        self.places = Standardise(places - self._origin(data["state"], places), 0.03 if self._jitters else 0.003)
        self.state, self.vectors = Standardise(data["state"], 0.1), Standardise(data["vectors"], 1e-6, shared=True)
        self.squeeze = nn.Linear(data["vectors"].shape[3], _WHAT_WIDTH, bias=False)
        slot_size, context_size = _WHAT_WIDTH, data["state"].shape[1]
        if "where" in data:  # on one scale for all objects, so that what is learned of one's place serves the others
            seen = data["where"].flatten(0, 2)
            self.where = Standardise(seen[seen[:, -1] > 0], 0.1)
            self.where.scale[7:9] = 0.5  # a direction is noisy where the mask is small or round
            slot_size += seen.shape[1]
        if "instruction" in data:
            self.words = Standardise(data["instruction"], 1e-6, shared=True)
            self.squeeze_words = nn.Linear(data["instruction"].shape[1], _WHAT_WIDTH, bias=False)
            nn.init.normal_(self.squeeze_words.weight)
            context_size += _WHAT_WIDTH
        self.gather = POLICIES[kind](views * count, slot_size, context_size)
        self.head = nn.Sequential(nn.Linear(self.gather.width, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())
        self.out = nn.Linear(WIDTH, sum(shape.numel() for shape in self._shapes))
        self.anchors = None
        if "where" in data and self._jitters:
            self.anchors = Anchors(views, count - 1, data["where"].shape[3], WIDTH, places.shape[1])

    def forward(self, *values: Tensor) -> tuple[Tensor, Tensor]:
        return self.predict(dict(zip(self.inputs, values, strict=True)))[:2]

    def predict(self, given: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The places and the flags; and by how far each place strays from its anchors (N, W, 3), which has a cost."""
        state, visible = given["state"], given["where"][..., -1:] if "where" in given else None
        if self.training and self._jitters:
            noise = _POSITION_NOISE * (1 - _HOLDING * state[:, -1:]) * torch.randn_like(state[:, :3])
            state = state + F.pad(noise, (0, state.shape[1] - 3))
        if self.training and visible is not None:
            visible = visible * (torch.rand_like(visible) > _HIDDEN)
        context = [self.state(state)]
        if "instruction" in given:
            context.append(self.squeeze_words(self.words(given["instruction"])) * given["instruction"].shape[1] ** -0.5)
        features = self.head(self.gather(self._slots(given, visible).flatten(1, 2), torch.cat(context, dim=1)))
        output, count = self.out(features), self._shapes[0].numel()
        free, flags = output[:, :count].unflatten(1, self._shapes[0]), output[:, count:].unflatten(1, self._shapes[1])
        if self.anchors is None or visible is None:
            return self.places.undo(free) + self._origin(state, free), flags, 0 * free[..., :3]
        tool, places = (state[:, :3] - self.places.mean[0, :3]) / _UNIT, self.places.undo(free)
        anchored = self.places.mean[0, :3] + _UNIT * self.anchors(features, self.where(given["where"]), visible, tool)
        stray = _STRAY * free[..., :3]
        return torch.cat([anchored + stray, places[..., 3:]], dim=2), flags, stray

    def _slots(self, given: Mapping[str, Tensor], visible: Tensor | None) -> Tensor:
        """(N, V, k + 1, C). The scene is a slot with no where."""
        vectors = self.squeeze(self.vectors(given["vectors"])) * given["vectors"].shape[3] ** -0.5
        if visible is None:  # then the vectors are all that it has
            return vectors
        if self.training:
            vectors = (vectors + 0.5 * torch.randn_like(vectors)) * (torch.rand_like(vectors[..., :1]) > _WHAT_DROPOUT)
        # A hidden object reads as a blank: its zeros would be far outside anything demonstrated.
        objects = torch.cat([vectors[:, :, 1:], self.where(given["where"])[..., :-1], visible], dim=3) * visible
        scene = torch.cat([vectors[:, :, :1], torch.zeros_like(given["where"][:, :, :1])], dim=3)
        return torch.cat([scene, objects], dim=2)

    def _origin(self, state: Tensor, places: Tensor) -> Tensor | float:
        return state[:, None, : places.shape[2]] if self._relative else 0.0
