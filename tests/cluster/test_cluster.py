import ipaddress
import ntpath
import os
import posixpath
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing

import psutil
import pytest

import foveate
from foveate.cluster.private_head import private_head, private_settings
from tests.helpers import cli, command

# Each kills its own worker once, midway through the work.
PLUGINS = """
import os, signal, sys
from foveate.agents.search.policies.rank_order import RankOrder
from foveate.models.classic import Classic

def die_once(marker):
    if "default_worker" in sys.argv[0]:
        with open(os.path.join({folder!r}, marker), "a") as calls:
            calls.write(".")
            calls.flush()
            if calls.tell() == 10:
                os.kill(os.getpid(), signal.SIGKILL)

class Model(Classic):
    def scanpath(self, picture):
        die_once("encoding")
        return super().scanpath(picture)

class Policy(RankOrder):
    def start(self, search):
        die_once("searching")
        super().start(search)
"""
# `ray start` will not add a node to a cluster that keeps to loopback, so this does as ray.cluster_utils does.
NODE = """
import sys
from ray._private.node import Node
from ray._private.parameter import RayParams

ports = dict(min_worker_port=0, max_worker_port=0, node_manager_port=0, dashboard_agent_listen_port=None)
Node(RayParams(gcs_address=sys.argv[1], num_cpus=1, object_store_memory=150 << 20, **ports), head=False)
print("joined", flush=True)
sys.stdin.read()
"""


def encodings(index):
    with closing(sqlite3.connect(index / "catalogue.sqlite")) as db:
        return sorted(db.execute("SELECT * FROM encodings"))


def listening(process):
    found = set()
    for each in [process, *process.children(recursive=True)]:
        try:
            found |= {link.laddr.ip for link in each.net_connections("inet") if link.status == psutil.CONN_LISTEN}
        except psutil.NoSuchProcess:
            continue
    return {getattr(address := ipaddress.ip_address(ip), "ipv4_mapped", None) or address for ip in found}


def test_two_nodes_give_the_local_results_though_workers_die(tmp_path):
    (tmp_path / "plugins.py").write_text(PLUGINS.format(folder=str(tmp_path)))
    study = tmp_path / "study.yaml"
    study.write_text("images: {source: demo, count: 24}\nmodel: plugins.py:Model\ncoordinator: plugins.py:Policy")
    foveate.run(study, tmp_path / "local", index=tmp_path / "local-index")
    settings = private_settings()
    with private_head(settings, cpus=1) as address:
        join, pipes = [sys.executable, "-c", NODE, address], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(join, env=os.environ | settings, text=True, **pipes) as node:
            assert node.stdout.readline() == "joined\n"
            options = "--out", tmp_path / "ray", "--index", tmp_path / "ray-index", "--ray", address
            run = cli("run", study, *options, **settings)
            addresses = listening(psutil.Process())
            stranger = cli("index", tmp_path, "--ray", address, **settings | {"RAY_AUTH_TOKEN": "0" * 64})
    assert run.returncode == 0, run.stderr
    assert len((tmp_path / "encoding").read_text()) > 24
    assert len((tmp_path / "searching").read_text()) == 49 + 6  # The cases in the report are traced too.
    assert encodings(tmp_path / "ray-index") == encodings(tmp_path / "local-index")
    assert (tmp_path / "ray/summary.json").read_bytes() == (tmp_path / "local/summary.json").read_bytes()
    assert {address.is_loopback for address in addresses} == {True}
    assert (stranger.returncode, "cannot join" in stranger.stderr) == (2, True)


def test_a_local_cluster_listens_on_loopback_and_ends_with_its_owner(demo, tmp_path):
    arguments = command("index", demo.folder, "--index", tmp_path, "--model", "classic", "--ray", "local")
    addresses, children = set(), set()
    with psutil.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            addresses |= listening(process)
            children |= set(process.children(recursive=True))
            time.sleep(0.3)
        assert "18 encoded" in process.stdout.read()
    assert {address.is_loopback for address in addresses} == {True}
    assert [child for child in psutil.wait_procs(children, timeout=5)[1] if child.status() != "zombie"] == []


def test_an_unreachable_cluster_is_named(folder):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(foveate.InputError, match=r"no Ray cluster answers at 127\.0\.0\.1"):
            foveate.Collection(folder).update(ray=f"127.0.0.1:{unanswered.getsockname()[1]}")


def test_without_the_extra_it_says_how_to_install_it(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(foveate.InputError, match=r"pip install '\.\[ray\]'"):
        foveate.Collection(folder).update(ray="local")


def test_the_head_is_given_its_guard_on_windows_and_a_short_path_on_macos(tmp_path, monkeypatch):
    """No head is started: what it would be given is looked at."""

    def look(command, env, **options):
        with monkeypatch.context() as inside:
            inside.setattr(os, "environ", env)
            for paths in (ntpath, posixpath):
                assert os.path.isfile(paths.expanduser("~/ray_bootstrap_config.yaml"))
        assert len(env["RAY_TMPDIR"] + "/ray/session_2026-01-01_12-00-00_123456_1234567/sockets/plasma_store.1") <= 103
        assert env["RAY_USAGE_STATS_ENABLED"] == "0"
        raise InterruptedError

    (long := tmp_path / "var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.setattr(subprocess, "Popen", look)
    with pytest.raises(InterruptedError), private_head(private_settings()):
        pass
