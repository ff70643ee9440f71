"""`python -m small_models COMMAND` is ocr-rt with small networks in the place of the large ones.

The demo's shipped student labels frames, where SAM would, and the describer has one layer.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from support import light_describer, lighten

import ocr_rt
from ocr_rt import cli
from ocr_rt.export.teaching import teach
from ocr_rt.export.teaching.labelling import Labeller
from ocr_rt.export.teaching.schedule import schedule


class SmallTeacher:
    def __init__(self, videos, prompts, *_):
        self._videos, self._frame = videos, prompts[0].frame
        with TemporaryDirectory() as folder:
            lighten(Path(folder) / "light.plan")
            self._pipeline = ocr_rt.load(Path(folder) / "light.plan")

    def label(self, frames, cluster):
        reference = self._locate(next(self._videos[0].read([self._frame])))
        with patch.object(Labeller, "_track", lambda _, rgb, *__, **___: self._locate(rgb)):
            return Labeller({}, reference, {}, {}, "small").label(schedule(self._videos, self._frame, frames), cluster)

    def _locate(self, rgb):
        time.sleep(0.2)  # so that a test can interrupt the labelling
        return self._pipeline.locate(rgb)


if __name__ == "__main__":
    with patch.object(teach, "Teacher", SmallTeacher), patch.object(teach, "describer_graph", light_describer):
        cli.main()
