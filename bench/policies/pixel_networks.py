"""Two policies that read whole pictures. Both take and give standardised values, and predict a chunk."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocr_rt.export.models.weights import download, read_checkpoint
from ocr_rt.policy.columns import ACTION, IMAGES, STATE

_IMAGE = f"{IMAGES}camera"
_CNN_SIDE = 128  # pixels, at most


class Cnn(nn.Module):
    """The paper's CNN from scratch, which is of the shape of James and Davison's."""

    batch, learning_rate = 32, 1e-3

    def __init__(self, image: torch.Size, state: int, chunk: torch.Size) -> None:
        super().__init__()
        self._chunk, self._size = chunk, (min(image[1], _CNN_SIDE), min(image[2], _CNN_SIDE))
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 5, padding=2), nn.LeakyReLU())
        layers = list[nn.Module]()
        for before, after in (16 + state, 32), (32, 64), (64, 64):
            layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.LeakyReLU()]
        self.convolutions = nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten())
        self.head = nn.Sequential(
            nn.Linear(64, 128), nn.LeakyReLU(), nn.Linear(128, 64), nn.LeakyReLU(), nn.Linear(64, chunk.numel())
        )

    def forward(self, images: Tensor, states: Tensor) -> Tensor:
        features = self.stem(F.adaptive_avg_pool2d(images, self._size))
        tiled = states[..., None, None].expand(-1, -1, *self._size)
        return self.head(self.convolutions(torch.cat([features, tiled], dim=1))).unflatten(1, self._chunk)

    def loss(self, images: Tensor, states: Tensor, chunks: Tensor) -> Tensor:
        return F.l1_loss(self(images, states), chunks)


class Act(nn.Module):
    """LeRobot's own, at its own sizes. Its rate is ten times LeRobot's, which is meant for 100,000 steps."""

    batch, learning_rate = 8, 1e-4

    def __init__(self, image: torch.Size, state: int, chunk: torch.Size) -> None:
        from lerobot.configs.types import FeatureType, PolicyFeature
        from lerobot.policies.act.configuration_act import ACTConfig
        from lerobot.policies.act.modeling_act import ACTPolicy

        super().__init__()
        config = ACTConfig(
            input_features={
                _IMAGE: PolicyFeature(FeatureType.VISUAL, tuple(image)),
                STATE: PolicyFeature(FeatureType.STATE, (state,)),
            },
            output_features={ACTION: PolicyFeature(FeatureType.ACTION, (chunk[1],))},
            chunk_size=chunk[0],
            n_action_steps=chunk[0],
            pretrained_backbone_weights=None,  # they come from Hugging Face below, as the student's do
            device="cpu",
        )
        self.policy = ACTPolicy(config)
        backbone, pretrained = self.policy.model.backbone, read_checkpoint(download("timm/resnet18.a1_in1k"))
        backbone.load_state_dict({name: pretrained[name] for name in backbone.state_dict()})

    def forward(self, images: Tensor, states: Tensor) -> Tensor:
        return self.policy.predict_action_chunk({_IMAGE: images, STATE: states})

    def loss(self, images: Tensor, states: Tensor, chunks: Tensor) -> Tensor:
        is_padding = torch.zeros(chunks.shape[:2], dtype=torch.bool)
        return self.policy({_IMAGE: images, STATE: states, ACTION: chunks, "action_is_pad": is_padding})[0]
