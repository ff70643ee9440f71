"""Calibration, on the workstation. Installed as ocr_rt.calibration."""
