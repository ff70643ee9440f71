"""`python -m ocr_rt.run`, which is `ocr-rt run`."""

from ocr_rt.cli import main_of, run

if __name__ == "__main__":
    main_of(run)
