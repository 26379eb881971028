import gzip
import hashlib
import http.server
import re
import socket
import subprocess
import sys
import threading
import time

import pytest

from tests.datasets.files import ARCHIVES, POINTER, assert_is_the_dataset
from tinygrad_nn.datasets import DownloadError, download, mnist, sources

CHECKSUMS = tuple(hashlib.sha256(data).hexdigest() for data in ARCHIVES.values())


class Mirror(http.server.BaseHTTPRequestHandler):
    """/200/, /403/ and so on answer with that status and a web page. The rest serve files."""

    def do_GET(self):
        _, kind, name = self.path.split("/")
        self.server.requests.append(self.path)
        first = len(self.server.requests) == 1
        kind = "503" if kind == "busy-once" and first else kind
        body = b"<html>Sign in</html>" if kind.isdigit() else self.server.files[name]
        body = {"packed-again": gzip.compress(body, 1), "pointer": POINTER}.get(kind, body)
        if kind == "slow" and first:
            time.sleep(5)
        self.send_response(int(kind) if kind.isdigit() else 200)
        self.send_header("Content-Length", str(len(body)))
        if kind in ("called-packed", "packed-again"):
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body[:99] if kind == "cut-once" and first else body)

    def log_message(self, *ignored):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYGRAD_NN_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_PAUSES", [0, 0, 0])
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
    folder = re.escape(str(tmp_path / "mnist"))
    with pytest.raises(DownloadError, match=f"(?s)403.*wrong checksum.*Unavail.*Git LFS.*{folder}"):
        mnist(mirrors=server.urls(403, 200, 503, "pointer"))
    assert [path.split("/")[1] for path in server.requests[4:]] == ["503", "503"]
    assert not list((tmp_path / "mnist").iterdir())


@pytest.mark.parametrize("kind", ["slow", "busy-once", "cut-once", "called-packed", "packed-again"])
def test_an_imperfect_mirror_is_good_enough(server, tiny, kind):
    assert_is_the_dataset(mnist(mirrors=server.urls(kind)))


def test_with_no_network_it_fails_within_seconds(server, tiny, monkeypatch):
    over, start = threading.Event(), time.monotonic()

    def unanswered(*ignored, **options):
        over.wait(60)
        raise socket.gaierror("no name server")

    monkeypatch.setattr(socket, "getaddrinfo", unanswered)
    try:
        with pytest.raises(DownloadError, match="network down"):
            mnist(mirrors=server.urls("good"))
    finally:
        over.set()
    assert time.monotonic() - start < 8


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
