"""Run chunks on a pool of Ray actors, on a local Ray or on the cluster in RAY_ADDRESS."""

import logging
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest import mock

from motjuste.bulk.chunks import Chunk, ChunkReader
from motjuste.bulk.task import ChunkResult, ChunkTask, OrderedResults, dispatch_chunks, keep_to_one_thread
from motjuste.errors import MotjusteError

MAX_ATTEMPTS = 6
"""The run fails when this many actors have died on one chunk."""

_LOCAL_OBJECT_STORE_BYTES = 2**30
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray buffers repeated log messages, and prints them on standard output at exit.
    "RAY_DEDUP_LOGS": "0",
    # Under `uv run`, Ray would upload the working directory to the cluster and install packages for its workers.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# On any system, this binds Ray to loopback. Otherwise it finds its address by opening a socket to 8.8.8.8.
_LOCAL_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def get_cluster_address() -> str | None:
    """Return RAY_ADDRESS, or None for a local Ray."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if address in ("", "local") else address


def run_chunks(task: ChunkTask, reader: ChunkReader, worker_count: int, *, use_all_cpus: bool) -> OrderedResults:
    """Run `task` on every chunk in `worker_count` actors or, with `use_all_cpus`, in one per CPU of the cluster."""
    with connect_ray(worker_count) as ray:
        actor_count = max(1, int(ray.cluster_resources().get("CPU", 0))) if use_all_cpus else worker_count
        pool = _ActorPool(ray, task, actor_count)
        yield from dispatch_chunks(
            reader, actor_count, submit=pool.submit_chunk, is_finished=pool.is_finished, get_result=ray.get
        )


class _ActorPool:
    """Submits one chunk at a time to each actor, so that an actor's death uses an attempt of only that chunk."""

    def __init__(self, ray: Any, task: ChunkTask, actor_count: int) -> None:
        self._ray = ray
        actor_class = ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=MAX_ATTEMPTS - 1)(ChunkActor)
        actors = [actor_class.remote(pickle.dumps(task)) for _ in range(actor_count)]
        # An actor for which the cluster has no CPU never becomes ready, and so never holds a chunk.
        self._actors_by_last_call = {actor.__ray_ready__.remote(): actor for actor in actors}

    def is_finished(self, reference: Any) -> bool:
        finished, _ = self._ray.wait([reference], timeout=0)
        return bool(finished)

    def submit_chunk(self, chunk: Chunk) -> Any:
        """Wait for an idle actor, and return the reference to its result for `chunk`."""
        actors = self._actors_by_last_call
        (finished_call,), _ = self._ray.wait(list(actors), fetch_local=False)
        actor = actors.pop(finished_call)
        reference = actor.run_chunk.remote(chunk)
        actors[reference] = actor
        return reference


class ChunkActor:
    """Runs a task on chunks. If the actor dies, Ray restarts it and retries the current chunk."""

    def __init__(self, pickled_task: bytes) -> None:
        keep_to_one_thread()
        self._task: ChunkTask = pickle.loads(pickled_task)

    def run_chunk(self, chunk: Chunk) -> ChunkResult | MotjusteError:
        return self._task.run_capturing_errors(chunk)


@contextmanager
def connect_ray(local_cpu_count: int) -> Iterator[Any]:
    """Yield the `ray` module, connected to RAY_ADDRESS or to a new local Ray."""
    address = get_cluster_address()
    # Ray reads these when it is imported, and its processes inherit them.
    os.environ.update(_ENVIRONMENT if address else _ENVIRONMENT | _LOCAL_ENVIRONMENT)
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    import ray

    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address:
            ray.init(address, **options)
        else:
            # Detecting a TPU queries a metadata server.
            options |= {"num_cpus": local_cpu_count, "num_gpus": 0, "resources": {"TPU": 0}}
            # Even with the dashboard and usage statistics off, the dashboard's process starts and queries the metadata
            # servers of three clouds. If Ray renames this method, the patch fails and nothing starts.
            with mock.patch("ray._private.node.Node.start_api_server"):
                ray.init("local", include_dashboard=False, object_store_memory=_LOCAL_OBJECT_STORE_BYTES, **options)
        # Ray prints an actor's death on standard output, where it would be mixed with the output records.
        with redirect_stdout(sys.stderr):
            yield ray
    except ray.exceptions.RayActorError as error:
        if getattr(error, "actor_init_failed", False):
            raise MotjusteError(f"A Ray actor failed to start: {_get_last_line(error)}") from error
        raise MotjusteError(
            f"A Ray actor died {MAX_ATTEMPTS} times on the same records. If memory ran out, reduce `workers`."
        ) from error
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise MotjusteError(f"Ray failed: {_get_last_line(error)}") from error
    finally:
        ray.shutdown()


def _get_last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
