"""Getting weights, from a hub of the test's own on loopback."""

import hashlib
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from foveate.models.runtime.checkpoints import TENSORS
from tests.helpers import cli, photo, python

WHOLE = bytes(range(256)) * 8000
FETCH = f"""
import logging, sys
import foveate
from foveate.models.runtime.checkpoints import Checkpoint
from foveate.models.runtime.weights import built_files

logging.getLogger("foveate").addHandler(logging.StreamHandler(sys.stdout))
checkpoint = Checkpoint("maker/net", "0" * 40, 2, {{{TENSORS!r}: {hashlib.sha256(WHOLE).hexdigest()!r}}})
try:
    print(built_files(checkpoint, None, ["graph"], lambda files: iter([b"built"]))[0].read_text())
except foveate.ModelError as error:
    print(error)
"""


@pytest.fixture
def hub(tmp_path):
    """It serves its `replies` in turn: a file's content, a status, or the content and where to break off."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply, (start, last) = server.replies.pop(0), self.headers.get("Range", "bytes=0-")[6:].split("-")
            start = int(start)
            server.starts.append(start)
            content, end = (b"", 0) if isinstance(reply, int) else reply if isinstance(reply, tuple) else (reply, None)
            content = content[: int(last) + 1] if last else content
            self.send_response(reply if isinstance(reply, int) else 206 if start or last else 200)
            self.send_header("Retry-After", "0")
            self.send_header("Content-Length", len(content[start:]))
            self.end_headers()
            self.wfile.write(content[start:end])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        places = {"HF_HOME": tmp_path / "hub", "FOVEATE_CACHE": tmp_path / "cache"}
        server.environment = places | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        yield server
        server.shutdown()


def kept(folder):
    return [file.name for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock"]


def test_a_download_says_its_size_and_leaves_only_what_is_built(hub, tmp_path):
    hub.replies = [WHOLE]
    said = python(FETCH, **hub.environment).splitlines()
    assert (said[0], said[-2:]) == ("Downloading net, 2 MB. This happens once.", ["Downloaded 2 of 2 MB.", "built"])
    assert kept(tmp_path) == ["net-00000000-graph"]
    assert python(FETCH, **hub.environment) == "built\n"


def test_a_broken_or_partial_download_is_fetched_again_and_never_used(hub, tmp_path):
    (partial := tmp_path / "cache/models/net-download" / TENSORS).parent.mkdir(parents=True)
    partial.write_bytes(WHOLE[:1000])
    hub.replies = [WHOLE[::-1], WHOLE[::-1], WHOLE[::-1], WHOLE]
    assert "arrived damaged" in python(FETCH, **hub.environment)
    assert (python(FETCH, **hub.environment).split()[-1], hub.replies) == ("built", [])


def test_a_busy_server_is_tried_again_and_a_broken_download_goes_on_where_it_stopped(hub):
    hub.replies = [429, 503, (WHOLE, 1_200_000), 403, WHOLE]
    said = python(FETCH, **hub.environment)
    assert (
        "429 Too Many Requests). It goes on in 0 s" in said and "downloaded (the server answered 403 Forbidden)" in said
    )
    said += python(FETCH, **hub.environment)
    assert said.endswith("built\n") and hub.starts == [0, 0, 0, 1_200_000, 1_200_000]
    assert re.findall(r"Downloaded (\d)", said) == ["1", "2"]


def test_the_tensors_that_are_not_needed_are_not_downloaded(hub):
    checksum = hashlib.sha256(WHOLE[:1000] + bytes(1_499_000) + WHOLE[1_500_000:]).hexdigest()
    gapped = FETCH.replace("import Checkpoint", "import Checkpoint, Gap").replace(
        "try:", f"checkpoint = checkpoint._replace(gap=Gap(1000, 1_500_000, {checksum!r}))\ntry:"
    )
    hub.replies = [WHOLE, (WHOLE, 1_800_000), WHOLE]
    assert python(gapped, **hub.environment).endswith("built\n") and hub.starts == [0, 1_500_000, 1_800_000]


def test_a_server_that_stays_busy_is_named(hub):
    hub.replies = [503] * 6
    assert "cannot be downloaded (the server answered 503" in python(FETCH, **hub.environment) and not hub.replies


def test_a_folder_of_weights_is_used_without_a_network(tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        offline = {"HF_ENDPOINT": f"http://127.0.0.1:{unanswered.getsockname()[1]}", "HF_HOME": tmp_path / "hub"}
        offline["FOVEATE_CACHE"] = tmp_path / "cache"
        photo().save(tmp_path / "cat.png")
        refused = cli("scanpath", tmp_path / "cat.png", **offline)
        assert (refused.returncode, refused.stderr.count("\n"), "FOVEATE_WEIGHTS" in refused.stderr) == (2, 1, True)
        (file := tmp_path / "net" / TENSORS).parent.mkdir()
        for content, outcome in ((b"something else", "is damaged"), (WHOLE, "built")):
            file.write_bytes(content)
            assert outcome in python(FETCH, FOVEATE_WEIGHTS=tmp_path, **offline)
        assert file.exists()
