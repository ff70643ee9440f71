"""Puts the kernels that were built for the emulated GPU in the place of the installed ones."""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

_spec = spec_from_file_location("ocr_rt._kernels", os.environ["EMULATED_KERNELS"])
sys.modules[_spec.name] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[_spec.name])
