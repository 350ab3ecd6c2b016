"""A one-machine Ray cluster that only this process can use. As a program, this file is its head."""

import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foveate.core.cores import cores
from foveate.core.errors import InputError
from foveate.core.places import cache_folder


def private_settings() -> dict[str, str]:
    """Ray reads these as it is imported."""
    return {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        # Despite its name, this is what keeps every Ray process on loopback, on any system.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def private_head(settings: dict[str, str], cpus: int | None = None) -> Iterator[str]:
    """Yields the address. The cluster ends with this process, however that ends."""
    # The path of Ray's sockets may be 103 bytes on macOS, whose usual temporary folder alone takes 48.
    short = None if sys.platform == "win32" or len(os.fsencode(tempfile.gettempdir())) < 16 else "/tmp"
    with tempfile.TemporaryDirectory(prefix="fov", dir=short, ignore_cleanup_errors=True) as home:
        # Even with statistics off, a head asks cloud metadata services where it runs, unless its home has this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = _environment(home) | settings
        command = [sys.executable, "-m", __name__, str(cores() if cpus is None else cpus)]
        log = Path(home, "head.log")
        with (
            log.open("w") as errors,
            subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            ) as head,
        ):
            assert head.stdout
            if not (address := head.stdout.readline().strip()):
                raise InputError(f"a local Ray cluster did not start: {log.read_text().strip().splitlines()[-1:]}")
            yield address


def _environment(home: str) -> dict[str, str]:
    """The head gets a home of its own, by each system's name for it, and keeps what was found through the real one."""
    hub = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")
    found = {"HF_HOME": str(hub), "PYTHONUSERBASE": site.getuserbase()} | dict(os.environ)
    places = {name: os.path.expanduser(found[name]) for name in ("HF_HOME", "FOVEATE_WEIGHTS") if name in found}
    moved = {"HOME": home, "USERPROFILE": home, "RAY_TMPDIR": home}
    return found | places | {"FOVEATE_CACHE": str(cache_folder())} | moved


def _be_head(cpus: int) -> None:
    import ray

    context = ray.init(address="local", num_cpus=cpus, include_dashboard=False, log_to_driver=False)
    print(context.address_info["gcs_address"], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdin.read()
    ray.shutdown()


if __name__ == "__main__":
    _be_head(int(sys.argv[1]))
