"""The demo: its time, its success with and without shortcuts, and its masks."""

from . import Bench, Checks, Row, at_least, at_most

_SEED = 7  # of layouts on which nothing was tuned


def checks(bench: Bench) -> Checks:
    shipped, scratch = bench / "shipped", bench / "scratch"

    def demo(where: Bench, limit: float, *options: str) -> list[Row]:
        return [at_most("seconds", where.seconds("ocr_rt", "demo", "--dir", where.folder, *options), limit)]

    def successes(where: Bench, *options: str) -> int:
        arguments = "--engine", where.folder / "sam_liv.plan", "--episodes", 50, "--seed", _SEED, *options
        return where.report("".join(["run", *options]), *arguments)["successes"]

    def masks() -> list[Row]:
        arguments = "--engine", shipped.folder / "sam_liv.plan", "--seed", _SEED, "--json"
        rows = shipped.printed("masks", "bench.accuracy", *arguments)
        limits = {"slots right": 0.99, "foreground ARI": 0.99, "mean IoU": 0.85}
        return [
            *(at_least(name, rows["new layouts"][name], limit) for name, limit in limits.items()),
            *(at_least(f"mean IoU with {name}", row["mean IoU"], 0.85) for name, row in list(rows.items())[1:]),
            at_most("hidden but reported", sum(row["hidden but reported"] for row in rows.values()), 0),
        ]

    return {
        "demo": lambda: demo(shipped, 180),
        "success": lambda: [at_least("of 50 layouts", successes(shipped), 40)],
        "success-as-fp32": lambda: [at_least("of 50 layouts", successes(shipped), successes(shipped, "--exact"))],
        "masks": masks,
        "from-scratch": lambda: demo(scratch, 1800, "--from-scratch"),
        "from-scratch-success": lambda: [at_least("of 50 layouts", successes(scratch), 40)],
    }
