import hashlib
import http.server
import socket
import subprocess
import sys
import threading

import pytest

from tests.datasets.files import ARCHIVES, assert_is_the_dataset
from tinygrad_nn.datasets import DownloadError, download, mnist, sources

CHECKSUMS = tuple(hashlib.sha256(data).hexdigest() for data in ARCHIVES.values())


class Mirror(http.server.BaseHTTPRequestHandler):
    """/good/ serves the files. /200/, /403/ and so on answer with that status and a web page."""

    def do_GET(self):
        _, kind, name = self.path.split("/")
        self.server.requests.append(self.path)
        self.send_response(200 if kind == "good" else int(kind))
        self.end_headers()
        self.wfile.write(self.server.files[name] if kind == "good" else b"<html>Sign in</html>")

    def log_message(self, *ignored):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYGRAD_NN_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.files = [], ARCHIVES
        server.urls = lambda *kinds: [f"http://127.0.0.1:{server.server_port}/{x}" for x in kinds]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(sources, "MNIST", sources.MNIST._replace(checksums=CHECKSUMS))


def test_bad_mirrors_are_passed_over_and_the_cache_is_used_next_time(server, tiny):
    assert_is_the_dataset(mnist(mirrors=server.urls(403, 503, 200, "good")))
    server.requests.clear()
    assert_is_the_dataset(mnist(mirrors=server.urls(503)))
    assert not server.requests


def test_when_all_fail_one_error_says_why_and_nothing_is_cached(server, tiny, tmp_path):
    with pytest.raises(DownloadError, match=f"(?s)403.*wrong checksum.*{tmp_path / 'mnist'}"):
        mnist(mirrors=server.urls(403, 200))
    assert not list((tmp_path / "mnist").iterdir())


def test_a_silent_mirror_is_given_up_on(server, tiny, monkeypatch):
    monkeypatch.setattr(download, "_ANSWER", 0.05)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(DownloadError, match="no answer"),
    ):
        mnist(mirrors=[f"http://127.0.0.1:{silent.getsockname()[1]}"])


def test_a_cached_file_that_was_cut_short_is_fetched_again(server, tiny, tmp_path):
    mnist(mirrors=server.urls("good"))
    (tmp_path / "mnist" / next(iter(ARCHIVES))).write_bytes(b"\x1f\x8b")
    assert_is_the_dataset(mnist(mirrors=server.urls("good")))
    assert len(server.requests) == 5


def test_two_processes_can_download_at_once(server):
    script = (
        "from tinygrad_nn.datasets import sources as s;"
        f"s.MNIST = s.MNIST._replace(checksums={CHECKSUMS});"
        f"assert len(s.mnist(mirrors={server.urls('good')})[0]) == 5"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]


def test_the_real_files_have_our_checksums(server, mnist_dir):
    server.files = {name: (mnist_dir / name).read_bytes() for name in ARCHIVES}
    assert [len(split) for split in mnist(mirrors=server.urls("good"))] == [60_000, 10_000]
