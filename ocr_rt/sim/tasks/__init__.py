"""The simulated tasks, by name."""

from collections.abc import Callable

from ocr_rt.sim.tasks.fruit_in_pot import FruitInPot
from ocr_rt.sim.tasks.pick_up_cup import PickUpCup
from ocr_rt.sim.tasks.rubbish_in_bin import RubbishInBin
from ocr_rt.sim.tasks.sorting import SortDice, SortFruit
from ocr_rt.sim.tasks.task import Task

HUMAN_TASK = "human-rubbish-in-bin"  # a person shows it, and the robot does it
TASKS: dict[str, Callable[[], Task]] = {
    "rubbish-in-bin": RubbishInBin,
    "pick-up-cup": PickUpCup,
    "fruit-in-pot": FruitInPot,
    "sort-fruit": SortFruit,
    "sort-dice": SortDice,
    HUMAN_TASK: RubbishInBin,
}
