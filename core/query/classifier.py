"""A trained query. It scores each picture alone, so pages, exports and concepts all agree.

Saved concepts hold its bytes, so every later release must read every version. Version 1 is an
`.npz` archive without pickles: `version`, `weights` and `cutoff`; with a rescorer, `gate`,
`on_features`, `centre`, `linear`, `rows`, `coefficients`, `sharpness`, `outputs` and `scores`.
Version 2 judges a picture by its best vector instead of its first. It adds `doubt`, and may have
each field of a `Spreader` and of `Avoided`, after `spreader_` and `avoided_`.
"""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.errors import InputError
from core.query.avoiding import Avoided
from core.query.bags import Bags
from core.query.rescoring import Model, Rescorer, Space
from core.query.spreading import Spreader
from core.query.vectors import Examples, Numbers, Scores, Vectors, scan_scores

VERSION = 2
ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Classifier:
    weights: Vectors
    """What the index scans with: one for each bit."""
    cutoff: float
    """Pictures that score more are estimated to match."""
    rescorer: Rescorer | None = None
    spreader: Spreader | None = None
    avoided: Avoided | None = None
    doubt: float = 1
    """Pictures that score more, and do not match, are worth asking about."""
    version: int = VERSION

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        rows = self.rescorer.model.rows.nbytes if self.rescorer else 0
        return self.weights.nbytes + rows + (self.spreader.nodes.nbytes if self.spreader else 0)

    def telling_vectors(self, pictures: Bags) -> Numbers:
        """The vector by which to judge each. A cut-off for wholes would let in too many regions."""
        if self.version < 2:
            return np.zeros(len(pictures), np.int64)
        return pictures.best_under(self.weights)

    def accepts(self, examples: Examples) -> NDArray[np.bool_]:
        accepted = np.empty(len(examples), np.bool_)
        for start in range(0, len(examples), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            accepted[rows] = self.scores(examples.take(rows)) > self.cutoff
        return accepted

    def scores(self, examples: Examples) -> Scores:
        """What a ranking gives the pictures whose telling vectors these are."""
        scores = scan_scores(examples.codes, self.weights)
        if self.rescorer is not None:
            head = scores > self.rescorer.gate
            scores[head] = self.rescorer.rescore(examples.take(head), scores[head])
        if self.spreader is not None and (head := scores > self.spreader.gate).any():
            scores[head] = self.spreader.rescore(examples.codes[head], scores[head])
        return scores

    def avoids(self, pictures: Bags) -> NDArray[np.bool_]:
        """Those that do not match, whatever they score."""
        return self.avoided.is_in(pictures) if self.avoided else np.zeros(len(pictures), np.bool_)

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "weights": self.weights,
            "cutoff": self.cutoff,
            "doubt": self.doubt,
        }
        if (second := self.rescorer) is not None:
            arrays |= vars(second.space) | vars(second.model)
            arrays |= {"gate": second.gate, "outputs": second.outputs, "scores": second.scores}
        for name, part in (("spreader", self.spreader), ("avoided", self.avoided)):
            arrays |= {
                f"{name}_{key}": value for key, value in (vars(part) if part else {}).items()
            }
        buffer = io.BytesIO()
        np.savez(buffer, version=self.version, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Classifier":
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as stored:
                if stored["version"] > VERSION:
                    raise InputError("this concept was saved by a newer likethese; upgrade")
                weights, rescorer = stored["weights"], None
                if "gate" in stored:
                    rescorer = Rescorer(
                        float(stored["gate"]),
                        Space(bool(stored["on_features"]), stored["centre"]),
                        Model(
                            stored["linear"],
                            stored["rows"],
                            stored["coefficients"],
                            stored["sharpness"],
                        ),
                        stored["outputs"],
                        stored["scores"],
                    )
                spreader, avoided = (_fields(stored, name) for name in ("spreader_", "avoided_"))
                return cls(
                    weights,
                    float(stored["cutoff"]),
                    rescorer,
                    Spreader(**spreader) if spreader else None,
                    Avoided(**avoided) if avoided else None,
                    float(stored.get("doubt", 1)),
                    int(stored["version"]),
                )
        except (EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError("a saved concept is damaged; save it again") from error


def _fields(stored: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): stored[key][()] for key in stored if key.startswith(prefix)}
