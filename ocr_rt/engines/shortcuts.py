"""What a back end may trade for time."""

from pydantic import Field, PositiveFloat

from ocr_rt.storage.schema import Record

PRECISIONS = ("int8", "bf16", "fp16", "int16", "fp32")  # lowest first


class ReuseSpec(Record):
    threshold: PositiveFloat  # grey levels by which a slot's image may change while it keeps its vector
    spread: PositiveFloat  # of a frame's vectors about their means, as a squared distance


class Shortcuts(Record):
    """What trades accuracy for time. With none, every image of every frame is described whole, in FP32."""

    precisions: dict[str, str] = Field(default_factory=dict)  # by graph
    trimmed: bool = False  # whether the int16 describer neglects what lies far from an object
    reuse: ReuseSpec | None = None

    def precision(self, graph: str) -> str:
        return self.precisions.get(graph, "fp32")

    def of_locator(self) -> "Shortcuts":
        """Without the describer's."""
        return Shortcuts(precisions={graph: each for graph, each in self.precisions.items() if graph != "describer"})

    def __str__(self) -> str:
        taken = [f"{graph} at {precision}" for graph, precision in self.precisions.items()] or ["all at fp32"]
        return ", ".join(taken + ["trimmed"] * self.trimmed + ["reuse between frames"] * bool(self.reuse))
