"""Searches on a Dask cluster, through joblib's back end."""

import contextlib
from collections.abc import Iterator
from typing import Any

import joblib


def _same(data: Any) -> Any:
    return data


class _RecoverableClient:
    """A Dask client whose scheduler keeps the data that joblib sends.

    joblib scatters each array to one worker, and Dask cannot recover scattered data when that
    worker dies. The result of a task it can.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def scatter(self, data: Any, **options: Any) -> Any:
        return self._client.submit(_same, data, pure=False)


@contextlib.contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """A block whose searches and cross-validations run on the workers of a Dask client.

    It is joblib's "dask" back end, except that a search also survives the loss of a worker.
    """
    import dask

    unwarned = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
    with unwarned, joblib.parallel_config("dask", n_jobs=-1, client=_RecoverableClient(client)):
        yield
