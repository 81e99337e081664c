"""Fitting a risk model to labelled runs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from recon_pipeline.stats.estimates import effective_size
from recon_pipeline.stats.risk_model import FOLDS, Features, Model, Part, Scale
from recon_pipeline.stats.runs import Array, as_draws

MIN_GROUPS = 10
"""That have a feature. A rarer one would describe a customer or a document, and not the application."""
MAX_MEASURES, MAX_FLAGS, MAX_WORDS, MAX_RELEASES, MAX_ADDED = 30, 150, 5_000, 6, 5
CLEAR = 4.5
"""Standard errors that an added term needs, as the best of thousands."""
LOOKED_AT = 20
CLOCK = 0.95
"""A number with such a rank correlation with time is a counter or a date, and says nothing of one run."""
SPREAD = {"measure": 0.3, "flag": 0.45, "release": 1.0, "by release": 0.2, "added": 2.0}
"""How large each kind of coefficient is expected to be, which is the inverse of how much it is shrunk."""


@dataclass(frozen=True)
class Labelled:
    """Runs with truth, in the order of time."""

    features: list[Features]
    is_wrong: Array
    weight: Array
    group: Array
    fold: Array


class Design:
    """Labelled runs as matrices. Which columns they get does not depend on their truth."""

    def __init__(self, runs: Labelled) -> None:
        from scipy import sparse

        self.runs, features = runs, runs.features
        self._draws = as_draws(runs.group)
        self._favoured = {key for one in features for key in (one.release, *one.of_checks)}
        scales = (
            (key, scale)
            for key in self._common(one.measures for one in features)
            if (scale := _scale([one.measures[key] for one in features if key in one.measures]))
        )
        self._scales = dict(islice(scales, MAX_MEASURES))
        constant = frozenset.intersection(*(one.flags for one in features))
        self._flags = self._common(one.flags - constant for one in features)[:MAX_FLAGS]
        self._keys = self._flags + self._common(one.words for one in features)[:MAX_WORDS]
        place = {key: number for number, key in enumerate(self._keys)}
        rows = [[place[key] for key in chain(one.flags, one.words) if key in place] for one in features]
        starts = np.cumsum([0, *map(len, rows)])
        self._holds = sparse.csr_array(
            (np.ones(starts[-1]), np.fromiter(chain(*rows), int), starts), (len(rows), len(place))
        )
        releases = list(dict.fromkeys(place[one.release] for one in reversed(features) if one.release in place))
        self._releases = releases[:MAX_RELEASES] if len({one.release for one in features}) > 1 else []
        measures = np.array(
            [[scale(one.measures.get(key, scale.mean)) for key, scale in self._scales.items()] for one in features]
        )
        flags = self._holds[:, : len(self._flags)].toarray()
        self._plain = np.hstack([measures, flags, *(measures * flags[:, [one]] for one in self._releases)])
        kinds = ["measure"] * len(self._scales)
        kinds += ["release" if one in releases else "flag" for one in range(len(self._flags))]
        kinds += ["by release"] * (self._plain.shape[1] - len(kinds))
        self._spreads = [SPREAD[kind] for kind in kinds]

    def _common(self, keys_of_runs: Iterable[Collection[int]]) -> list[int]:
        """The features that enough groups have: checks and releases first, and then the commonest."""
        by_draw: dict[int, list[Collection[int]]] = defaultdict(list)
        for draw, keys in zip(self._draws.tolist(), keys_of_runs, strict=True):
            by_draw[draw].append(keys)
        counts = Counter(chain.from_iterable(set(chain(*runs)) for runs in by_draw.values()))
        enough = (key for key, count in counts.items() if count >= MIN_GROUPS)
        return sorted(enough, key=lambda key: (key not in self._favoured, -counts[key], key))

    def model(self) -> Model:
        parts = [self.fit(self.runs.fold != fold)[0] for fold in range(FOLDS)]
        shares = dict(zip(self._keys, self._holds.T @ self.runs.weight / self.runs.weight.sum(), strict=True))
        words = {key for part in parts for keys, _ in part.added for key in keys} - set(self._flags)
        kept = {key: round(float(shares[key]), 4) for key in (*self._flags, *sorted(words))}
        wrong_share = round(float(np.average(self.runs.is_wrong, weights=self.runs.weight)), 4)
        return Model(self._scales, kept, parts, bool(words), wrong_share)

    def fit(self, rows: Array) -> tuple[Part, Array]:
        """On some of the runs. Also gives the risk of every run."""
        from sklearn.linear_model import LogisticRegression

        weight = self.runs.weight[rows] * effective_size(self.runs.weight[rows]) / (self.runs.weight[rows].sum() or 1)
        added: list[list[int]] = []
        while True:
            spreads = np.array(self._spreads + [SPREAD["added"]] * len(added))
            terms = (self._holds[:, term].sum(axis=1) == len(term) for term in added)
            # The column of zeros lets runs without any feature be fitted.
            matrix = np.column_stack([np.column_stack([self._plain, *terms]) * spreads, np.zeros(len(rows))])
            # With half a right and half a wrong average run, so that runs of only one kind can be fitted too.
            fitted = LogisticRegression(solver="newton-cholesky").fit(
                np.vstack([matrix[rows], *[matrix.mean(axis=0)] * 2]),
                np.append(self.runs.is_wrong[rows], [False, True]),
                sample_weight=np.append(weight, [0.5, 0.5]),
            )
            risks = fitted.predict_proba(matrix)[:, 1]
            if len(added) == MAX_ADDED or not (term := self._clearest(rows, weight, matrix[rows], risks[rows], added)):
                return self._part(fitted.intercept_[0], fitted.coef_[0, :-1] * spreads, added), risks
            added.append(term)

    def _part(self, intercept: float, coefficients: Array, added: list[list[int]]) -> Part:
        values = iter(coefficients.round(4).tolist())

        def next_for(keys: Collection[int]) -> dict[int, float]:
            return dict(zip(keys, islice(values, len(keys)), strict=True))

        return Part(
            round(float(intercept), 4),
            next_for([*self._scales, *self._flags]),
            {self._keys[release]: next_for(self._scales) for release in self._releases},
            [([self._keys[one] for one in term], next(values)) for term in added],
        )

    def _clearest(self, rows: Array, weight: Array, matrix: Array, risks: Array, added: list[list[int]]) -> list[int]:
        """The flag or word, in one release or in all, that is most clearly wrong more often than the model says.

        By a score test, which counts groups as its draws.
        """
        from scipy import sparse

        holds, draws = self._holds[rows], self._draws[rows]
        residuals, variances = weight * (self.runs.is_wrong[rows] - risks), weight * risks * (1 - risks)
        known = np.column_stack([matrix, np.ones(len(draws))])
        covariance = np.linalg.inv(known.T * variances @ known + np.eye(known.shape[1]))
        best, term = CLEAR, []
        for release in [None, *self._releases] if len(draws) else ():
            inside = np.ones(len(draws)) if release is None else holds[:, [release]].toarray()[:, 0]
            by_draw = sparse.csr_array((residuals * inside, (draws, np.arange(len(draws))))) @ holds
            variance = np.maximum(by_draw.power(2).sum(axis=0), (weight * variances * inside) @ holds)
            z = by_draw.sum(axis=0) / np.sqrt(variance + 1e-9) * ((by_draw != 0).sum(axis=0) >= MIN_GROUPS)
            # What the model's other terms can stand in for is already in the residuals, and no part of their noise.
            columns = np.argsort(-z.round(6), kind="stable")[:LOOKED_AT]
            weighed = holds[:, columns].toarray().T * variances * inside
            overlap = weighed @ known
            explained = np.sum(overlap @ covariance * overlap, axis=1) / (weighed.sum(axis=1) + 1e-9)
            for column, own in zip(
                columns.tolist(), z[columns] / np.sqrt(np.maximum(1 - explained, 0.05)), strict=True
            ):
                found = [column] if release is None or release == column else [release, column]
                if own > best + 1e-6 and found not in added:
                    best, term = own, found
        return term


def _scale(values: list[float]) -> Scale | None:
    """`values` are in the order of time. None for a number that cannot tell runs apart."""
    from scipy.stats import spearmanr

    low, high = np.quantile(values, (0.005, 0.995))
    cut = np.clip(values, low, high)
    if high - low < 1e-12 or abs(spearmanr(cut, np.arange(len(cut))).statistic) > CLOCK:
        return None
    return Scale(float(low), float(high), float(cut.mean()), float(cut.std()))
