"""Spreading episodes over a Ray cluster, or working through them here."""

import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from ocr_rt.errors import OcrError, SetupError, needs_extra

T = TypeVar("T")
R = TypeVar("R")
Work = Callable[[T], Iterable[R]]

_MOST_CPUS = 4  # for one episode; the networks gain little from more
_RETRIES = 5
_work: dict[str, Work[Any, Any]] = {}  # in a worker: its latest job, with whatever that has loaded


class Cluster:
    """This process alone."""

    def spread(self, work: Work[T, R], items: Sequence[T]) -> Iterator[R]:
        """What `work` yields for each item, in order. On a cluster it is pickled, once for each worker, and an item
        is done again if its worker dies."""
        for item in items:
            yield from work(item)


class _RayCluster(Cluster):
    def spread(self, work: Work[T, R], items: Sequence[T]) -> Iterator[R]:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        cpus = min(_MOST_CPUS, *(each["CPU"] for each in nodes)) if nodes else 1
        gpus = int(bool(nodes) and all(each.get("GPU") for each in nodes))
        task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_do)
        job = [ray.put(work)]  # in a list, so that Ray does not unpickle it for every task
        pending = deque(task.remote(job, item) for item in items)
        try:
            while pending:
                yield from ray.get(pending.popleft())
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            raise cause if isinstance(cause, OcrError | OSError) else OcrError(f"Ray failed: {error}") from None


def _do(job: list[Any], item: object) -> list[Any]:
    import ray

    if (key := job[0].hex()) not in _work:
        _work.clear()
        _work[key] = ray.get(job[0])
    return list(_work[key](item))


@contextmanager
def open_cluster(address: str | None) -> Iterator[Cluster]:
    """It joins a cluster that is running, and never starts one."""
    if address is None:
        yield Cluster()
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with needs_extra("ray"):
        import ray
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), timeout=3).close()  # Ray would try for minutes
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError) as error:
        raise SetupError(f"No Ray cluster answers at --ray {address} ({error}). Give its head's HOST:PORT.") from error
    try:
        yield _RayCluster()
    finally:
        ray.shutdown()
