"""Fetching files into the cache."""

import functools
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..utils.lfs import refuse_pointer
from .files import opened

# Seconds to wait: for an answer before the network is doubted, then for a connection, then for
# the answer again, and at last for each piece of data.
_PROMPT, _CONNECT, _ANSWER, _STALL = 1, 3, 11, 15
_PAUSES = 0, 1, 2  # seconds before each round of the mirrors
_BUSY = 408, 429, 500, 502, 503, 504


class DownloadError(OSError):
    """No mirror gave a good copy of a file."""


class _TemporaryError(OSError):
    """A mirror failed in a way that makes it worth asking again."""


def cache_folder(name: str) -> Path:
    import pooch

    return (
        Path(os.environ.get("TINYGRAD_NN_DATA") or pooch.os_cache("tinygrad_nn")).expanduser()
        / name
    )


def fetch(name: str, checksum: str, folder: Path, mirrors: Sequence[str]) -> Path:
    """The cached file, downloaded first unless its checksum is right."""
    import pooch

    urls = [f"{mirror.rstrip('/')}/{name}" for mirror in mirrors]
    download, failures = functools.partial(_download, checksum), dict[str, BaseException]()
    for pause in _PAUSES:
        time.sleep(pause)
        for url in urls:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                return Path(pooch.retrieve(url, checksum, name, folder, downloader=download))
            except (OSError, ValueError) as error:
                failures[url] = error
        if not (urls := [url for url in urls if isinstance(failures[url], _TemporaryError)]):
            break
    reasons = [f"{url}: {_root_cause(error)}" for url, error in failures.items()]
    raise DownloadError(
        "\n  ".join([f"could not download {name}:", *reasons])
        + f"\nPut the dataset's .gz files in {folder}, or pass a root that has the dataset."
    )


def _download(checksum: str, url: str, path: str, _: object) -> None:
    from pooch.hashes import hash_matches
    from urllib3.exceptions import HTTPError

    with _answer(url) as answer:
        if answer.status_code in _BUSY:
            raise _TemporaryError(f"{answer.status_code} {answer.reason}")
        answer.raise_for_status()
        try:
            data = answer.raw.read(decode_content=False)
        except HTTPError as error:
            raise _TemporaryError("the download broke off") from error
    refuse_pointer("the answer", data)
    Path(path).write_bytes(data)
    # This header may describe the .gz file itself, or a second layer of gzip around it.
    if "gzip" in answer.headers.get("Content-Encoding", "") and not hash_matches(path, checksum):
        with opened(path) as file:
            data = file.read()
        Path(path).write_bytes(data)
    if not hash_matches(path, checksum):
        raise ValueError("the answer is not the file (wrong checksum)")


def _answer(url: str) -> Any:
    """Wait for a slow mirror, but only if it can be reached, so as to fail soon with no network."""
    import requests

    headers = {"Accept-Encoding": "gzip"}
    request = _started(lambda: requests.get(url, headers=headers, stream=True, timeout=_STALL))
    if not wait([request], _PROMPT).done:
        connection = _started(lambda: _connect(url))
        wait([request, connection], _CONNECT, FIRST_COMPLETED)
        if not request.done() and (not connection.done() or connection.exception()):
            raise TimeoutError("no answer, and no connection: is the network down?")
    if not wait([request], _ANSWER).done:
        raise TimeoutError(f"no answer within {_PROMPT + _ANSWER} seconds")
    return request.result()


def _connect(url: str) -> None:
    """Open and close a connection to where a request for `url` goes: its host, or a proxy."""
    from requests import utils

    proxy = utils.select_proxy(url, utils.get_environ_proxies(url))
    place = urlsplit(utils.prepend_scheme_if_needed(proxy or url, "http"))
    port = place.port or (443 if place.scheme == "https" else 80)
    socket.create_connection((place.hostname, port), _CONNECT).close()


def _started(call: Callable[[], Any]) -> Future[Any]:
    """A call that can be abandoned: a socket's time-out omits DNS, and is for each address."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
