"""An ocr-rt plan as a LeRobot policy. LeRobot finds the other modules by their names."""

from .configuration_ocr_rt import OcrRtConfig

__all__ = ["OcrRtConfig"]
