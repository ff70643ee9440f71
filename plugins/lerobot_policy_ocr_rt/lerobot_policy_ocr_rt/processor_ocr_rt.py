"""A plan takes and gives the data's own units, so nothing is normalised."""

from typing import Any

from lerobot.processor import RenameObservationsProcessorStep
from lerobot.processor.factory import make_policy_processor_pipelines


def make_ocr_rt_pre_post_processors_from_pretrained(
    preprocessor_overrides: dict[str, Any] | None = None, **_: object
) -> Any:
    renaming = (preprocessor_overrides or {}).get("rename_observations_processor", {})
    return make_policy_processor_pipelines([RenameObservationsProcessorStep(**renaming)], [])
