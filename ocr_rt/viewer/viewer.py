"""Sending ticks to Rerun, from a thread that drops what it cannot keep up with."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from ocr_rt.control.loop import Tick
from ocr_rt.episodes.background import Background
from ocr_rt.errors import OcrError, needs_extra
from ocr_rt.observation import RobotState
from ocr_rt.perception.overlay import COLOURS, draw
from ocr_rt.pipeline import Trace
from ocr_rt.plan.archive import Plan
from ocr_rt.terminal.output import say
from ocr_rt.viewer.attention import Attention
from ocr_rt.viewer.window import window

with needs_extra("view"):
    import rerun as rr
    import rerun.blueprint as layout

_WAITING = 2  # ticks
_WHITE = 255, 255, 255


@dataclass(frozen=True)
class _Sight:
    number: int
    tick: Tick
    labels: dict[str, np.ndarray]  # by camera
    inputs: dict[str, np.ndarray]  # the policy's


class Viewer:
    def __init__(self, plan: Plan, destination: Path) -> None:
        self._names, self._ticks = plan.manifest.perception.objects, 0
        self._attention = Attention(plan) if plan.manifest.can_act else None
        self._stream = rr.RecordingStream("ocr-rt")
        self._stream.save(destination, default_blueprint=_blueprint(plan.manifest.perception.cameras))
        self._stream.log("base", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
        for name, colour in zip(self._names, cycle(COLOURS)):
            self._stream.log(["attention", name], rr.SeriesLines(colors=colour), static=True)
        self._background: Background[_Sight] | None = Background(self._send, "The view", lambda: None, _WAITING)

    def add(self, tick: Tick, trace: Trace, wait: bool = False) -> None:
        """A view that fails ends, and the run goes on."""
        self._ticks += 1
        if self._background is None or not (wait or self._background.has_room):
            return
        sight = _Sight(self._ticks, tick, trace.labels, {} if tick.observation.state is None else trace.policy_inputs)
        try:
            if wait:
                self._send(iter([sight]))
            else:
                self._background.put(sight)
        except OcrError as error:
            say(str(error))
            self._background = None

    def close(self) -> None:
        if self._background:
            self._background.close()
        self._stream.disconnect()

    def _send(self, sights: Iterator[_Sight]) -> None:
        log = self._stream.log
        for sight in sights:
            tick = sight.tick
            self._stream.set_time("tick", sequence=sight.number)
            for index, (name, labels) in enumerate(sight.labels.items()):
                jpeg = cv2.imencode(".jpg", draw(tick.observation.frames[name].rgb, labels, self._names)[..., ::-1])[1]
                log(f"cameras/{index}", rr.EncodedImage(contents=jpeg.tobytes(), media_type="image/jpeg"))
            log("latency/ms", rr.Scalars(1000 * tick.latency))
            if isinstance(tick.observation.state, RobotState):
                self._send_tool(tick)
            if (cloud := sight.inputs.get("points")) is not None:
                points = cloud[cloud[..., 3] > 0]
                colours = np.array(COLOURS, np.uint8)[(points[:, 3].astype(int) - 1) % len(COLOURS)]
                log("base/objects", rr.Points3D(points[:, :3], colors=colours, radii=0.002))
            for name, share in self._attention(sight.inputs).items() if self._attention and sight.inputs else ():
                log(["attention", name], rr.Scalars(share))

    def _send_tool(self, tick: Tick) -> None:
        tool = tick.observation.state.base_from_tool.position
        self._stream.log("base/tool", rr.Points3D([tool], radii=0.008, colors=_WHITE))
        if tick.target:
            label = f"target, {'closed' if tick.target.gripper_closed else 'open'}"
            way = tick.target.base_from_tool.position - tool
            self._stream.log("base/target", rr.Arrows3D(origins=[tool], vectors=[way], labels=[label]))


@contextmanager
def viewing(plan: Plan, file: Path | None) -> Iterator[Viewer]:
    """In a window, unless a `file` is given."""
    with ExitStack() as stack:
        yield stack.enter_context(closing(Viewer(plan, file or stack.enter_context(window()))))


def _blueprint(cameras: tuple[str, ...]) -> layout.Blueprint:
    pictures = (layout.Spatial2DView(origin=f"cameras/{index}", name=name) for index, name in enumerate(cameras))
    plots = (layout.TimeSeriesView(origin=name, name=name) for name in ("attention", "latency"))
    above = layout.Horizontal(*pictures, layout.Spatial3DView(origin="base", name="the base's frame"))
    rows = layout.Vertical(above, layout.Horizontal(*plots), row_shares=[2, 1])
    return layout.Blueprint(rows, layout.TimePanel(timeline="tick", state="collapsed"), collapse_panels=True)
