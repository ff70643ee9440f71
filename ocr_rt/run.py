"""`python -m ocr_rt.run`, which is `ocr-rt run`."""

from ocr_rt.cli import run
from ocr_rt.terminal.program import main_of

if __name__ == "__main__":
    main_of(run)
