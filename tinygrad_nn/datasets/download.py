"""Fetching files into the cache."""

import os
from collections.abc import Sequence
from pathlib import Path

_TIMEOUT = (2, 10)  # seconds to connect, and to wait for more data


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
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT, chunk_size=1 << 16)
            return Path(pooch.retrieve(url, checksum, name, folder, downloader=downloader))
        except ValueError:
            failures.append(f"{url}: the answer is not the file (wrong checksum)")
        except OSError as error:
            failures.append(f"{url}: {_root_cause(error)}")
    raise DownloadError(
        "\n  ".join([f"could not download {name}:", *failures])
        + f"\nPut the four .gz files in {folder}, or pass the folder that holds them as root."
    )


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
