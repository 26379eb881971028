"""Fetching files into the cache."""

import os
import queue
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_ANSWER, _STALL = 4, 15  # seconds to wait for a mirror to answer, and then for more data


class DownloadError(OSError):
    """No mirror gave a good copy of a file."""


def cache_folder(name: str) -> Path:
    import pooch

    return (
        Path(os.environ.get("TINYGRAD_NN_DATA") or pooch.os_cache("tinygrad_nn")).expanduser()
        / name
    )


def fetch(name: str, checksum: str, folder: Path, mirrors: Sequence[str]) -> Path:
    """The cached file, downloaded first unless its checksum is right."""
    import pooch

    failures = []
    for mirror in mirrors:
        url = f"{mirror.rstrip('/')}/{name}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            return Path(pooch.retrieve(url, checksum, name, folder, downloader=_download))
        except OSError as error:
            failures.append(f"{url}: {_root_cause(error)}")
        except ValueError:
            failures.append(f"{url}: the answer is not the file (wrong checksum)")
    raise DownloadError(
        "\n  ".join([f"could not download {name}:", *failures])
        + f"\nPut the four .gz files in {folder}, or pass the folder that holds them as root."
    )


def _download(url: str, path: str, _: object) -> None:
    """Give up on a silent mirror in time. A socket's time-out starts anew for each address."""
    import requests

    answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def ask() -> None:
        try:
            answers.put(requests.get(url, stream=True, timeout=_STALL))
        except OSError as error:
            answers.put(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        answer = answers.get(timeout=_ANSWER)
    except queue.Empty:
        answer = TimeoutError(f"no answer within {_ANSWER} seconds")
    if isinstance(answer, OSError):
        raise answer
    with answer, open(path, "wb") as file:
        answer.raise_for_status()
        file.writelines(answer.iter_content(1 << 16))


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
