"""The config.json that `ocr-rt export lerobot` writes."""

from dataclasses import dataclass
from typing import NoReturn

from lerobot.configs.policies import PreTrainedConfig


def refuse_training() -> NoReturn:
    raise NotImplementedError("LeRobot does not train this policy. Use `ocr-rt teach` and `ocr-rt train`.")


@PreTrainedConfig.register_subclass("ocr_rt")
@dataclass
class OcrRtConfig(PreTrainedConfig):
    action_feature_names: list[str] | None = None  # LeRobot puts a robot's motors in this order
    real_time: bool = True  # whether actions come no faster than the data's did, whatever LeRobot's --fps

    @property
    def observation_delta_indices(self) -> None:
        return None

    action_delta_indices = reward_delta_indices = observation_delta_indices

    def get_optimizer_preset(self) -> NoReturn:
        refuse_training()

    def get_scheduler_preset(self) -> None:
        return None

    def validate_features(self) -> None:
        """The plan checks each observation."""
