"""Fits an `Ensemble` of small networks."""

import warnings

import numpy as np
from tqdm import tqdm

from core.ensemble import Array, Ensemble
from core.query.vectors import Flags

_LEARNING_RATES = np.geomspace(4e-3, 1e-4, 10)


def fit_ensemble(
    rows: Array, truths: Flags, *, hidden: tuple[int, ...], decay: float, count: int, seed: int
) -> Ensemble:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    limits = np.quantile(rows, [0.0005, 0.9995], axis=0).astype(np.float32)
    rows = rows.clip(*limits)
    centre, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float) + 1e-3
    rows = ((rows - centre) / spread).astype(np.float32)

    def layers(number: int) -> list[Array]:
        net = MLPClassifier(hidden, alpha=decay, batch_size=min(512, len(rows) // 20 + 1))
        net.set_params(max_iter=1, warm_start=True)
        net.set_params(random_state=np.random.RandomState([seed, number]))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for rate in _LEARNING_RATES:
                net.set_params(learning_rate_init=rate).fit(rows, truths)
        first, *others = (np.r_[w, [b]] for w, b in zip(net.coefs_, net.intercepts_, strict=True))
        scaled = first[:-1] / spread[:, None]
        return [np.r_[scaled, [first[-1] - centre @ scaled]], *others]

    each = map(layers, tqdm(range(count), "networks", leave=False, disable=None))
    return Ensemble(limits, tuple(np.array(layer, np.float32) for layer in zip(*each, strict=True)))
