"""Join a Ray cluster, or start one that stays on this machine."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from tamis.errors import TamisError, shortened
from tamis.native.cluster import current_cluster

LOCAL = "local"
_SECONDS_TO_ANSWER = 5


@contextmanager
def running_on(address: str | None) -> Iterator[None]:
    """Within this, prediction, embedding and folds go to Ray. With no address, nothing changes.

    A program that has called `ray.init` itself keeps its connection.
    """
    if address is None or current_cluster.get() is not None:
        yield
        return
    if not find_spec("ray"):
        raise TamisError("--ray needs Ray. From the checkout, run: pip install '.[ray]'")
    with ExitStack() as stack:
        host = None if address in (LOCAL, "auto") else _answering_host(address)
        if address == LOCAL or host in ("127.0.0.1", "localhost"):
            stack.enter_context(on_loopback())
        import ray

        from tamis.distributed.tasks import RayCluster

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            _connect(ray, address)
        stack.callback(current_cluster.reset, current_cluster.set(RayCluster()))
        yield


@contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes that start within this listen on loopback alone, and call nobody."""
    from unittest.mock import patch

    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with patch.dict(os.environ, settings):
        from ray._private import node, ray_constants

        # Even with no dashboard and no statistics, that server asks each cloud's metadata address
        # whether this machine is one of theirs. Tasks have no need of it.
        with (
            patch.object(node.Node, "start_api_server"),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield


def _connect(ray: Any, address: str) -> None:
    own = {"include_dashboard": False} if address == LOCAL else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise TamisError(
            f"Ray at {address} cannot be used ({shortened(str(error), 150)}). Check the address, "
            "and that Python and Ray have the cluster's versions."
        ) from None


def _answering_host(address: str) -> str | None:
    """Ray itself would try for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((parts.hostname, parts.port or 0), _SECONDS_TO_ANSWER).close()
    except (OSError, ValueError):
        raise TamisError(
            f"No Ray cluster answers at {address}. Give its head's HOST:PORT, auto, or local."
        ) from None
    return parts.hostname
