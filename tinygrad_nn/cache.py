"""Machine code, kept on disk for later processes. A damaged or unwritable cache only costs time."""

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

_MOST_BYTES = 256 << 20
_CHECKSUM = hashlib.sha256().digest_size


def folder() -> Path:
    """The one that TINYGRAD_NN_CACHE names, or else one in the user's cache."""
    if chosen := os.environ.get("TINYGRAD_NN_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("tinygrad_nn") / "code"


class Entry:
    """The file for whatever is made from `source`. It has a checksum of its name and data."""

    def __init__(self, source: str) -> None:
        self.key = hashlib.sha256(source.encode()).hexdigest()
        self.path = folder() / f"{self.key}.o"

    def _checksum(self, data: bytes) -> bytes:
        return hashlib.sha256(self.key.encode() + data).digest()

    def read(self) -> bytes | None:
        """The data, if they are whole, and nobody else can have written them: they will be run."""
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            checksum, data = file.read(_CHECKSUM), file.read()
            if _is_private(os.fstat(file.fileno())) and checksum == self._checksum(data):
                return data
        return None

    def write(self, data: bytes) -> None:
        """Readers in other processes find the whole file or none."""
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            handle, temporary = tempfile.mkstemp(".o", self.key, self.path.parent)
            with open(handle, "wb") as file:
                file.write(self._checksum(data) + data)
            os.replace(temporary, self.path)
            if self.key.startswith("0"):  # one write in sixteen
                _trim(self.path.parent)


def _is_private(status: os.stat_result) -> bool:
    if not hasattr(os, "getuid"):  # Windows, where the user's folder guards its files
        return True
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _trim(place: Path) -> None:
    """Delete the oldest entries that go beyond the limit, and no other file."""
    files, room = [(x.stat(), x) for x in place.glob("[0-9a-f]" * 64 + "*.o")], _MOST_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        if (room := room - status.st_size) < 0:
            path.unlink()
