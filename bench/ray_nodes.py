"""A Ray cluster of two nodes on this machine, for the checks and the tests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def two_nodes() -> Iterator[str]:
    """Yields its address. With clusters turned off, Ray takes loopback for this machine's address."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    node: dict[str, Any] = {"num_cpus": 1, "object_store_memory": 1 << 30, "node_ip_address": "127.0.0.1"}
    try:
        cluster.add_node(include_dashboard=False, **node)
        cluster.add_node(**node)
        yield cluster.address
    finally:
        cluster.shutdown()
