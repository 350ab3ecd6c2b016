"""Running the DINOv2 graph in ONNX Runtime."""

import threading
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from foveate.core.arrays import Array
from foveate.core.cores import cores
from foveate.core.errors import ModelError
from foveate.models.networks.weights import network_files

PATCH = 14
TRAINED_SIDE = 37
# One image gains nothing from more threads than this.
MOST_THREADS = 8


class Network:
    def __init__(self, weights: str | None, precision: str, device: str) -> None:
        self._provider = provider_for(device)
        self._graph, positions = network_files(weights, precision)
        self._trained_positions = np.load(positions).reshape(TRAINED_SIDE, TRAINED_SIDE, -1)
        self._positions = lru_cache(maxsize=24)(self._resized_positions)
        self._sessions: dict[int, Any] = {}

    def run(self, pixels: Array) -> tuple[Array, Array]:
        """One image to its class token (384,) and patch grid (rows, columns, 384).

        Never a batch: dynamic int8 scales a batch together, so an image's tokens would depend on its neighbours.
        """
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2).reshape(1, rows * columns, -1)
        feed = {"patches": patches.astype(np.float32), "positions": self._positions(rows, columns)}
        features = self._session(min(cores(), MOST_THREADS)).run(None, feed)[0][0]
        return features[0], features[1:].reshape(rows, columns, -1)

    def _resized_positions(self, rows: int, columns: int) -> Array:
        # OpenCV's cubic kernel is PyTorch's. It takes only so many channels at a time.
        parts = [np.ascontiguousarray(part) for part in np.split(self._trained_positions, 3, axis=2)]
        resized = np.dstack([cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC) for part in parts])
        return resized.reshape(1, rows * columns, -1)

    def _session(self, threads: int) -> Any:
        import onnxruntime

        with _loading:
            if threads not in self._sessions:
                onnxruntime.disable_telemetry_events()  # The host program may have loaded it before foveate.
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = threads
                options.enable_mem_pattern = False  # It keeps a plan for every shape that it has met.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                try:
                    session = onnxruntime.InferenceSession(self._graph, options, providers=[self._provider])
                except Exception as error:  # ONNX Runtime's errors share no base class.
                    raise ModelError(f"cannot load {self._graph}. Delete it, and it will be built again") from error
                if self._provider not in session.get_providers():
                    raise ModelError(f"the device {self._provider} is installed, but did not start")
                session.disable_fallback()
                self._sessions[threads] = session
            return self._sessions[threads]


_loading = threading.Lock()
_networks: dict[tuple[str | None, str, str], Network] = {}


def network(weights: str | None, precision: str, device: str) -> Network:
    """Each network is loaded once a process."""
    key = weights, precision, device
    with _loading:
        if key not in _networks:
            _networks[key] = Network(*key)
        return _networks[key]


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
