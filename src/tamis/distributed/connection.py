"""Join a Ray cluster, or start one that stays on this machine."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from tamis.errors import TamisError, shorten
from tamis.native.cluster import current_cluster

LOCAL = "local"
_CONNECT_TIMEOUT = 5
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost")
_LOOPBACK_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def running_on(address: str | None) -> Iterator[None]:
    """Send prediction, embedding and cross-validation to Ray within this context.

    With no address, nothing changes. A program that has called `ray.init` itself keeps its
    connection.
    """
    if address is None or current_cluster.get() is not None:
        yield
        return
    if not find_spec("ray"):
        raise TamisError("--ray needs Ray. From the checkout, run: pip install '.[ray]'")
    host = None if address in (LOCAL, "auto") else _check_reachable(address)
    with ExitStack() as stack:
        if address == LOCAL or host in _LOOPBACK_HOSTS:
            stack.enter_context(loopback_only())
        # Ray reads its environment variables on import, so this comes after they are set.
        import ray

        from tamis.distributed.tasks import RayCluster

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            _connect(ray, address)
        token = current_cluster.set(RayCluster())
        stack.callback(current_cluster.reset, token)
        yield


@contextmanager
def loopback_only() -> Iterator[None]:
    """Make Ray nodes that start within this context listen on loopback and contact no other host.

    Ray has no public setting for that, so two of its private names are patched:

    - `start_api_server`: even with no dashboard and no usage statistics, that server asks each
      cloud provider's metadata address whether this machine is theirs. Tasks do not need it.
    - `ENABLE_RAY_CLUSTER`: if true, a node finds its own outside address and listens on it. The
      environment variable sets it too, but only if Ray has not yet been imported.
    """
    from unittest.mock import patch

    with patch.dict(os.environ, _LOOPBACK_ENVIRONMENT):
        node_class, constants = _find_guard_targets()
        with (
            patch.object(node_class, "start_api_server"),
            patch.object(constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield


def _find_guard_targets() -> tuple[Any, Any]:
    """Return Ray's `Node` class and its module of constants, or refuse if patches would not work.

    A patch works only if the name exists and Ray's start-up code still refers to it.
    """
    import ray

    with suppress(ImportError, AttributeError):
        from ray._private import node, ray_constants, services

        uses = [
            (node.Node, "start_api_server", node.Node.start_head_processes),
            (ray_constants, "ENABLE_RAY_CLUSTER", services.get_node_ip_address),
        ]
        if all(
            hasattr(owner, name) and name in user.__code__.co_names for owner, name, user in uses
        ):
            return node.Node, ray_constants
    raise TamisError(
        f"tamis cannot stop Ray {ray.__version__} from contacting other machines, so it has not "
        "started it. From the checkout, install a supported version: pip install '.[ray]'"
    )


def _connect(ray: Any, address: str) -> None:
    options = {"include_dashboard": False} if address == LOCAL else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise TamisError(
            f"Ray at {address} cannot be used ({shorten(str(error), 150)}). Check the address, "
            "and that Python and Ray have the cluster's versions."
        ) from None


def _check_reachable(address: str) -> str | None:
    """Return the address's host, or refuse if nothing listens. Ray would retry for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((parts.hostname, parts.port or 0), _CONNECT_TIMEOUT).close()
    except (OSError, ValueError):
        raise TamisError(
            f"No Ray cluster answers at {address}. Give its head's HOST:PORT, auto, or local."
        ) from None
    return parts.hostname
