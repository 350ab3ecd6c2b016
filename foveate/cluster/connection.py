"""Joining a Ray cluster, and running work on it."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

from foveate.cluster.private_head import private_head, private_settings
from foveate.core.errors import FoveateError, InputError
from foveate.plugins.registry import FILE_MODULES

REACH_SECONDS = 3
RETRIES = 5
_settings = cache(private_settings)


class _Connection:
    """A process has one connection to Ray. It lasts until the last of its users is done."""

    def __init__(self) -> None:
        self._mutex, self._users, self._stack = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self, address: str) -> Iterator[None]:
        """`local` starts a private cluster. A connection that the program already has is used as it is."""
        with self._mutex:
            if not self._users:
                self._stack.enter_context(_joined(address))
            self._users += 1
        try:
            yield
        finally:
            with self._mutex:
                self._users -= 1
                if not self._users:
                    self._stack.close()


connected = _Connection()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if not find_spec("ray"):
        raise InputError("Ray is not installed. In foveate's checkout, run: pip install '.[ray]'")
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with ExitStack() as stack:
        if address == "local":
            if "ray" in sys.modules and os.environ.get("RAY_AUTH_TOKEN") != _settings()["RAY_AUTH_TOKEN"]:
                raise InputError(
                    "Ray was imported before foveate could make it private. Call ray.init() yourself first"
                )
            os.environ.update(_settings())
            address = stack.enter_context(private_head(_settings()))
        _check_reach(address)
        import ray

        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:  # Ray raises many types here.
            raise InputError(f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from error
        stack.callback(ray.shutdown)
        yield


def cluster_cpus() -> int:
    import ray

    if not (cpus := int(ray.cluster_resources().get("CPU", 0))):
        raise InputError("the Ray cluster has no CPUs to work with")
    return cpus


def submit(work: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Run on any worker, and again on another if that one dies. foveate's errors come back as themselves."""
    import ray

    answer: Future[Any] = Future()

    def relay(sent: Future[tuple[Any, FoveateError | None]]) -> None:
        if failure := sent.exception():
            answer.set_exception(InputError(f"the Ray cluster failed: {str(failure).strip().splitlines()[-1]}"))
        elif error := sent.result()[1]:
            answer.set_exception(error)
        else:
            answer.set_result(sent.result()[0])

    ray.remote(num_cpus=1, max_retries=RETRIES)(attempt).remote(work, *arguments).future().add_done_callback(relay)
    return answer


def send_by_value(plugin: object) -> None:
    """A class from the user's own file cannot be imported on a worker, so its code travels with it."""
    import ray.cloudpickle

    for ancestor in (plugin if isinstance(plugin, type) else type(plugin)).__mro__:
        if ancestor.__module__.startswith(FILE_MODULES):
            ray.cloudpickle.register_pickle_by_value(sys.modules[ancestor.__module__])


def attempt(work: Callable[..., Any], *arguments: Any) -> tuple[Any, FoveateError | None]:
    """Ray would wrap an error that is raised, so foveate's own are returned."""
    try:
        return work(*arguments), None
    except FoveateError as error:
        return None, error


def _check_reach(address: str) -> None:
    """Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdigit() or "/" in host or int(port) > 65535:
        raise InputError(f"a Ray address is `local`, or the HOST:PORT that `ray start --head` printed, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), REACH_SECONDS).close()
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error
