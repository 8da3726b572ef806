"""Searches on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import joblib
from distributed import Client

from spectroscopy.errors import InputError

_CONNECT_SECONDS = 10


@contextmanager
def on_cluster(scheduler: str) -> Iterator[None]:
    """Inside this block, `train` and `compare` send folds, candidates and recipes to `scheduler`.

    Dask runs a lost worker's jobs again, and the model is the one that a local run gives.
    """
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        _require_workers(client, scheduler)
        with joblib.parallel_config(backend="dask"):
            yield


def _require_workers(client: Client, scheduler: str) -> None:
    fix = 'Install this assayline with the "cluster" extra on each, and start `dask worker`.'
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        versions = set(client.run(version, "assayline").values())
    except (TimeoutError, ModuleNotFoundError) as error:
        raise InputError(f"{scheduler} has no usable workers ({error}). {fix}") from error
    if versions != {version("assayline")}:
        raise InputError(f"Workers at {scheduler} run assayline {', '.join(versions)}. {fix}")
