"""A SOURCE: a video, pictures, a recording or a data set, as a list of episodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from ocr_rt.episodes import pictures
from ocr_rt.episodes.catalogue import Catalogue, Episode
from ocr_rt.episodes.footage import Footage
from ocr_rt.episodes.pictures import Pictures, files_in, natural
from ocr_rt.episodes.record3d import Record3D, is_record3d
from ocr_rt.episodes.recording import INFO
from ocr_rt.episodes.rlbench import rlbench, rlbench_episodes
from ocr_rt.episodes.video import Video
from ocr_rt.errors import SourceError, UsageError
from ocr_rt.terminal.output import say

REALSENSE_SUFFIXES = {".bag", ".db3"}
_FILM_SUFFIXES = {".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", *REALSENSE_SUFFIXES}
_ARRAY_SUFFIXES, _ZARR_FILES = {".h5", ".hdf5", ".hdf", ".zarr"}, {".zgroup", "zarr.json"}
_UNNAMED = "camera"
_KINDS = "Give a video, a folder of images or videos, a recording, a Record3D file, or a LeRobot or RLBench data set."


@dataclass(frozen=True)
class Source:
    path: Path
    catalogue: Catalogue
    episodes: Mapping[int, Episode]  # those that can be read, by index; never empty

    @property
    def cameras(self) -> tuple[str, ...]:
        """Those that were opened."""
        return tuple(next(iter(self.episodes.values())).views)

    @property
    def first(self) -> Footage:
        return next(iter(self.episodes.values())).first


def open_source(path: Path, cameras: Sequence[str] = (), any_camera: bool = False) -> Source:
    """A source with one camera serves for any one name. Of several, `cameras` must choose, unless `any_camera` does."""
    catalogue, episodes, absent = _catalogue(path), {}, {}
    chosen = _choose_cameras(path, catalogue.cameras, cameras or catalogue.cameras[: int(any_camera)])
    for index in catalogue.listed or range(catalogue.total):
        try:
            episodes[index] = catalogue.open(index, chosen)
        except FileNotFoundError as error:
            absent[index] = error
        except SourceError as error:
            if catalogue.total == 1:
                raise
            say(f"Leaving out episode {index}. {error}")
    if absent:
        say(f"Leaving out episodes {in_ranges(absent)}, which {path} lists and does not hold.")
    if not episodes:
        missing = [f" The first lacks {error}." for error in list(absent.values())[:1]]
        raise SourceError(f"{path} holds no episode that can be read." + "".join(missing))
    return Source(path, catalogue, episodes)


def _choose_cameras(path: Path, there: Sequence[str], wanted: Sequence[str]) -> Sequence[str]:
    if len(there) == 1 and len(wanted) <= 1:
        return there
    if not there:
        raise SourceError(f"{path} holds no camera's frames.")
    if missing := [name for name in wanted if name not in there]:
        raise UsageError(f"{path} has no camera named {missing[0]!r}. Choose with --camera: {', '.join(there)}.")
    if not wanted:
        raise UsageError(f"{path} has several cameras. Choose with --camera: {', '.join(there)}.")
    return wanted


def _catalogue(path: Path) -> Catalogue:
    if not path.exists():
        raise SourceError(f"{path} does not exist. {_KINDS}")
    if phone := [path] if is_record3d(path) else sorted(filter(is_record3d, path.glob("[!.]*")), key=natural):
        return _phone(phone)
    _refuse_arrays(path)
    if not path.is_dir():
        return _loose("image" if path.suffix.lower() in pictures.SUFFIXES else "video", [path])
    if (path / INFO).exists():
        from ocr_rt.episodes.lerobot import lerobot  # pyarrow takes a while to import

        return lerobot(path)
    if folders := rlbench_episodes(path):
        return rlbench(folders)
    films = files_in(path, _FILM_SUFFIXES)
    if len(files_in(path, pictures.SUFFIXES)) > len(films):
        return _loose("folder of images", [path])
    if films:
        return _loose("folder of videos", films)
    folders = sorted(path.glob("[!.]*/"), key=natural)
    filmed = [each for each in folders if _holds_films(each)]
    known = set(filmed)
    pictured = [each for each in folders if each not in known and files_in(each, pictures.SUFFIXES)]
    if len(filmed) > len(pictured):
        return _films_by_camera(filmed)
    if pictured:
        return _loose("folder of images", pictured)
    for inner in sorted(path.glob("[!.]*")):
        _refuse_arrays(inner)
    raise SourceError(f"{path} holds nothing that can be read. {_KINDS}")


def _refuse_arrays(path: Path) -> None:
    suffix = Path(path.name.lower().removesuffix(".zip")).suffix
    if suffix in _ARRAY_SUFFIXES or any((path / name).exists() for name in _ZARR_FILES):
        raise SourceError(
            f"{path} is HDF5 or zarr, whose layout differs from lab to lab. Read each episode with h5py or zarr, and "
            "give its arrays to ocr_rt.episodes.writer.write_episode(FOLDER, {CAMERA: images}, states=..., "
            "actions=..., fps=..., robot=...). docs/data-sets.md has an example."
        )


def _holds_films(folder: Path) -> bool:
    return folder.is_dir() and 0 < len(files_in(folder, _FILM_SUFFIXES)) >= len(files_in(folder, pictures.SUFFIXES))


def _films_by_camera(folders: Sequence[Path]) -> Catalogue:
    """Each is an episode, with a video for each camera."""
    films = [files_in(folder, _FILM_SUFFIXES) for folder in folders]
    names = {film.stem.casefold(): film.stem for some in reversed(films) for film in some}
    if len(names) > 1 and all(len(some) == 1 for some in films):  # they are named after their episodes
        return _loose("folder of videos", [film for (film,) in films])

    def footage(index: int, camera: str) -> Footage:
        found = [film for film in films[index] if film.stem.casefold() == camera.casefold()]
        if not found:
            raise FileNotFoundError(folders[index] / f"{camera}.mp4")
        if len(found) > 1:
            raise SourceError(f"{found[0]} and {found[1].name} are of one camera. Remove or rename one.")
        return _footage(found[0])

    def episode(index: int, cameras: Sequence[str]) -> Episode:
        return Episode({camera: footage(index, camera) for camera in cameras})

    return Catalogue("folder of episodes", sorted(names.values()), len(folders), episode)


def _phone(paths: Sequence[Path]) -> Catalogue:
    opened: dict[int, Record3D] = {}
    for index, path in enumerate(paths):
        with suppress(SourceError):  # it is named when its episode is opened
            opened[index] = Record3D.open(path)

    def episode(index: int, cameras: Sequence[str]) -> Episode:
        return Episode({_UNNAMED: opened.get(index) or Record3D.open(paths[index])})

    has_depth = any(video.with_depths for video in opened.values())
    task = next(filter(None, (video.metadata.simulatedTask for video in opened.values())), None)
    return Catalogue(
        "Record3D recording", [_UNNAMED], len(paths), episode, has_depth, filmed_task=task, of_a_person=True
    )


def _loose(kind: str, paths: Sequence[Path]) -> Catalogue:
    """Each of `paths` is an episode."""

    def episode(index: int, cameras: Sequence[str]) -> Episode:
        return Episode({_UNNAMED: _footage(paths[index])})

    if all(path.suffix.lower() in REALSENSE_SUFFIXES for path in paths):
        from ocr_rt.episodes.realsense import holds_depth

        return Catalogue(
            "RealSense recording", [_UNNAMED], len(paths), episode, holds_depth(paths[0]), of_a_person=True
        )
    return Catalogue(kind, [_UNNAMED], len(paths), episode)


def _footage(path: Path) -> Footage:
    if path.suffix.lower() in REALSENSE_SUFFIXES and path.is_file():
        from ocr_rt.episodes.realsense import RealSenseFile

        return RealSenseFile.open(path)
    is_pictures = path.is_dir() or path.suffix.lower() in pictures.SUFFIXES
    return Pictures.in_folder(path) if is_pictures else Video.open(path)


def number_episodes(sources: Sequence[Source]) -> dict[int, tuple[Source, Episode]]:
    """The numbers run on from one source to the next."""
    episodes, offset = dict[int, tuple[Source, Episode]](), 0
    for source in sources:
        episodes |= {offset + index: (source, episode) for index, episode in source.episodes.items()}
        offset += source.catalogue.total
    return episodes


def in_ranges(numbers: Iterable[int]) -> str:
    """Increasing numbers, as 3,7,10-12."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def evenly(count: int, wanted: int) -> list[int]:
    """At most `wanted` of range(count), evenly spaced."""
    return np.unique(np.linspace(0, count - 1, min(wanted, count)).round().astype(int)).tolist()


def sample_frames(videos: Sequence[Footage], count: int) -> list[np.ndarray]:
    return list(frames_through(videos, count))


def frames_through(videos: Sequence[Footage], count: int) -> Iterator[np.ndarray]:
    """Frames at even steps through all the videos, end to end."""
    ends = np.cumsum([video.frames for video in videos])
    picks = np.array(evenly(ends[-1], count))
    for video, end in zip(videos, ends, strict=True):
        start = end - video.frames
        yield from video.read(picks[(start <= picks) & (picks < end)] - start)
