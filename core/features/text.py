"""Words to vectors in the space of siglip2's pictures."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from core.errors import InputError
from core.features.built import Tower
from core.features.extractor import Features
from core.features.weights import TENSORS, TEXT_TOKENS, TOKENIZER, Checkpoint

_VOCABULARY = "text_model.embeddings.token_embedding.weight"
_PADDING, _END = 0, 1
# Far more than the tower's 64 tokens can hold; it only bounds the tokenizer's work.
_MOST_CHARACTERS = 4096


class TextEncoder:
    """Cheap to make; the tower and the tokenizer load on first use. Safe from any thread."""

    def __init__(self, checkpoint: Checkpoint, models: Path, mean: Features | None) -> None:
        self.mean = np.zeros(checkpoint.width, np.float32) if mean is None else mean
        """What all texts share. It says nothing of any picture, so queries subtract it."""
        self.sha256 = checkpoint.sha256
        self._checkpoint = checkpoint
        self._models = models
        self._tower = Tower(checkpoint, "siglip-text", models)
        self._lock = threading.Lock()
        self._tokenizer: Any = None
        self._vocabulary: Any = None

    def encode(self, texts: Sequence[str]) -> Features:
        """`float32[n, D]` unit vectors. The tower reads a text's first 63 tokens."""
        self._load()
        with self._lock:
            embedded = [self._embed(text) for text in texts]
        return self._tower.vectors(embedded)

    def start_loading(self) -> None:
        """Build the tokenizer on another core: that takes seconds, and does not hold the GIL."""

        def load() -> None:
            with suppress(InputError):  # `encode` tries again, and reports it.
                self._load()

        self._files()  # A download's progress and failure belong to the caller.
        threading.Thread(target=load, name="tokenizer", daemon=True).start()

    def warm_up(self) -> None:
        self.encode(["a photo"])

    def _embed(self, text: str) -> Features:
        # The model was trained on lower case, padded to full length, with no attention mask.
        words = " ".join(text[:_MOST_CHARACTERS].lower().split())
        words = words.encode(errors="replace").decode()  # JSON can carry half a surrogate pair.
        tokens = self._tokenizer.encode(
            words, add_special_tokens=False, encode_special_tokens=True, padding=None
        ).ids[: TEXT_TOKENS - 1]
        tokens = [*tokens, _END, *[_PADDING] * (TEXT_TOKENS - 1 - len(tokens))]
        rows = [self._vocabulary[token : token + 1] for token in tokens]
        return np.concatenate(rows, dtype=np.float32)

    def _files(self) -> list[Path]:
        return [self._checkpoint.file(name, self._models) for name in (TENSORS, TOKENIZER)]

    def _load(self) -> None:
        with self._lock:
            if self._tokenizer is not None:
                return
            file, path = self._files()
            try:
                # Memory-mapped: the table is 786 MB, and a query reads a few rows of it.
                tensors: Any = safe_open(file, "np")
                self._vocabulary = tensors.get_slice(_VOCABULARY)
                self._tokenizer = Tokenizer.from_file(path).compile()
            except (OSError, SafetensorError, ValueError) as error:
                raise InputError(f"cannot read the text model in {path.parent}: {error}") from error
