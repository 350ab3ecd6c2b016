"""Running a graph in ONNX Runtime."""

import ctypes
import platform
import threading
from pathlib import Path
from typing import Any

from foveate.core.arrays import Array
from foveate.core.cores import cores
from foveate.core.errors import ModelError

# One image gains nothing from more threads than this.
MOST_THREADS = 8


class Session:
    """It loads when it is first run."""

    def __init__(self, graph: Path | bytes, device: str) -> None:
        self._graph, self._provider = graph, provider_for(device)
        self._by_threads: dict[int, Any] = {}
        self._loading = threading.Lock()

    def run(self, **inputs: Array) -> Array:
        """Never on a batch: int8 may scale a batch together, so an image's tokens would depend on its neighbours."""
        output: Array = self._loaded(min(cores(), MOST_THREADS)).run(None, inputs)[0]
        return output

    def _loaded(self, threads: int) -> Any:
        import onnxruntime

        with self._loading:
            if threads not in self._by_threads:
                onnxruntime.disable_telemetry_events()  # The host program may have loaded it before foveate.
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = threads
                options.enable_mem_pattern = False  # It keeps a plan for every shape that it has met.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                try:
                    session = onnxruntime.InferenceSession(self._graph, options, providers=[self._provider])
                except Exception as error:  # ONNX Runtime's errors share no base class.
                    name = self._graph if isinstance(self._graph, Path) else "a graph"
                    raise ModelError(f"cannot load {name}. Delete it, and it will be built again") from error
                if self._provider not in session.get_providers():
                    raise ModelError(f"the device {self._provider} is installed, but did not start")
                session.disable_fallback()
                self._by_threads[threads] = session
                _release_freed_memory()
            return self._by_threads[threads]


def _release_freed_memory() -> None:
    """Loading frees as much memory again as the weights take, and glibc would keep that from the system."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def provider_for(device: str) -> str:
    import onnxruntime

    # Azure's provider calls a remote service, and is no device.
    providers = [provider for provider in onnxruntime.get_available_providers() if not provider.startswith("Azure")]
    devices: dict[str, str] = {provider.removesuffix("ExecutionProvider").lower(): provider for provider in providers}
    if device.lower() not in devices:
        raise ModelError(
            f"the device {device!r} is not available. This build of ONNX Runtime has: {', '.join(sorted(devices))}"
        )
    return devices[device.lower()]
