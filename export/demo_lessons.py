"""How the demo learns a task from nothing. Recordings are kept in the cache, so that an interrupted run resumes."""

from contextlib import closing
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

import numpy as np

from ocr_rt.control.environment import DEMONSTRATION, RunOptions
from ocr_rt.environments import find_kind, record
from ocr_rt.environments.demonstrations import RATE_HZ
from ocr_rt.episodes.pictures import files_in
from ocr_rt.episodes.video import COLOUR, write_video
from ocr_rt.perception.slots import measure
from ocr_rt.sim.expert import demonstrate, point_at_objects
from ocr_rt.sim.human.film import film, first_look
from ocr_rt.sim.human.scene import OTHER_WORDS, WORDS
from ocr_rt.sim.world import World
from ocr_rt.storage.cache import cache_folder
from ocr_rt.storage.checksums import checksum, fingerprint
from ocr_rt.terminal.output import progress, say

from .teaching.named import Doubtful
from .teaching.teach import TeachOptions, teach
from .training.options import TrainOptions
from .training.train import train

DEMONSTRATIONS, FILMS, METAWORLD_DEMONSTRATIONS = 100, 50, 25
_TAUGHT_FILMS, _ROBOT_VIDEOS = 12, 8
_IN_SIGHT = 400  # pixels


def learn_from_the_expert(task: str, draft: Path, what: str) -> None:
    with closing(World(task, with_depth=True)) as world:
        world.reset(DEMONSTRATION, seed=0, episode=0)
        objects, folder = point_at_objects(world), _folder(task, world.rig, world.camera.newest().rgb)
    _record_up_to(DEMONSTRATIONS, folder, RunOptions(robot="sim", task=task))
    teach([folder], draft, TeachOptions(objects, what=what, contact_sheet=False))
    train([folder], draft, TrainOptions())


def learn_in_metaworld(robot: str, draft: Path, what: str) -> None:
    options = RunOptions(robot)
    objects = find_kind(robot).point_at_objects(options.which)
    folder = cache_folder("demonstrations") / f"{options.which}.{fingerprint(objects)}"
    _record_up_to(METAWORLD_DEMONSTRATIONS, folder, options)
    teach([folder], draft, TeachOptions(objects, what=what, contact_sheet=False))
    train([folder], draft, TrainOptions())


def learn_from_a_person(task: str, draft: Path, what: str) -> None:
    """The student also learns from videos of the robot's scene. The policy never does."""
    folder = _folder(task, WORDS, first_look(0, 0)[0])
    film(films := folder / "phone", max(0, FILMS - len(files_in(films, {".r3d"}))), seed=0)
    truth = [first_look(0, episode)[1] for episode in range(_TAUGHT_FILMS)] + _film_the_robot(task, folder / "robot")
    sources, fixes = [*files_in(films, {".r3d"})[:_TAUGHT_FILMS], folder / "robot"], list[str]()
    options = TeachOptions(
        objects=[f"{name}={words}" for name, words in WORDS.items()],
        what=what,
        detector="owl-vit",
        distractors=(*OTHER_WORDS, "robot arm"),
        contact_sheet=False,
    )
    while True:
        try:
            teach(sources, draft, replace(options, fixes=fixes))
            break
        except Doubtful as doubt:
            say(f"{doubt}\nThe scripted expert points at them.")
            for name, episode, frame in doubt.places:
                box = measure(truth[int(episode)], len(WORDS))[0][list(WORDS).index(name)]
                fixes.append(f"{name}={','.join(map(str, box))}@{episode}:{frame}")
    train([films], draft, TrainOptions())


def _record_up_to(episodes: int, folder: Path, options: RunOptions) -> None:
    held = record(folder, replace(options, episodes=0))
    record(folder, replace(options, episodes=max(0, episodes - held)))


def _folder(task: str, setting: object, first_frame: np.ndarray) -> Path:
    return cache_folder("demonstrations") / f"{task}.{fingerprint(setting, checksum(first_frame.tobytes()))}"


def _film_the_robot(task: str, folder: Path) -> list[np.ndarray]:
    """Videos that begin with the objects in sight. Returns the true labels of their first frames."""
    truth, layouts = list[np.ndarray](), count()
    with closing(World(task, ["front", "overhead"])) as world:
        for number, view in zip(
            progress(range(_ROBOT_VIDEOS), "Filming the robot", _ROBOT_VIDEOS), cycle(world.cameras)
        ):
            for layout in layouts:
                world.reset(DEMONSTRATION, 0, layout)
                if measure(labels := world.cameras[view].true_labels(list(WORDS)), len(WORDS))[2].min() >= _IN_SIGHT:
                    break
            truth.append(labels)
            if not (path := folder / f"{number}.mp4").exists():
                with write_video(path, RATE_HZ, COLOUR) as video:
                    for tick in demonstrate(world, 0, layout, "", RATE_HZ, clumsy=False):
                        video.add(tick.observation.frames[view].rgb)
    return truth
