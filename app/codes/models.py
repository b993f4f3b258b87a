"""The models that a process has loaded, for all its collections."""

import threading
from pathlib import Path
from weakref import WeakValueDictionary

from core.descriptors.descriptor import Descriptor
from core.descriptors.encoder import Encoder


class Models:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        # Weak, so that a re-encoding lets the old model go.
        self._encoders: WeakValueDictionary[str, Encoder] = WeakValueDictionary()

    def encoder(self, descriptor: Descriptor) -> Encoder:
        with self._lock:
            encoder = self._encoders.get(descriptor.digest) or Encoder(descriptor, self.folder)
            self._encoders[descriptor.digest] = encoder
            return encoder
