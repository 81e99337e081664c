"""The settled runs that checks are tried on, in an order of which every beginning is a fair sample."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import hash_fraction
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.traces import runs_that_fit
from recon_pipeline.ledger.views.population import POPULATION, runs_by_contract
from recon_pipeline.stats.accuracy import Weighed
from recon_pipeline.stats.check_quality import label_weights
from recon_pipeline.stats.label_sample import draw_labels
from recon_pipeline.stats.runs import RIGHT, WRONG, Array

_UNUSABLE = f"""SELECT p.rowid AS position, run_id IN (SELECT run_id FROM erasures) AS erased,
    ongoing_until IS NOT NULL AS ongoing, NOT list_contains($alike::VARCHAR[], j.contract_hash) AS grouped_otherwise
FROM {POPULATION} p JOIN current_judgements j USING (run_id, contract)
WHERE contract = $contract AND is_right IS NOT NULL AND (erased OR ongoing OR grouped_otherwise)"""
_IDS = f"SELECT p.rowid, run_id FROM {POPULATION} p SEMI JOIN $drawn d ON d.position = p.rowid"


@dataclass(frozen=True)
class Labels:
    """By falling priority, as in `draw_labels`. Its chance part is the run's own, so paid calls stay of use."""

    run_ids: Array
    is_right: Array
    group: Array
    _weight: Array
    """In the estimate of accuracy."""
    _drawn_weight: Array
    _importance: Array
    _priority: Array

    @classmethod
    def ordered(cls, run_ids: Array, is_right: Array, group: Array, weight: Array, drawn_weight: Array) -> "Labels":
        side = is_right.astype(int)
        importance = drawn_weight / np.bincount(side, drawn_weight)[side]
        # Salted, since a check's `sample` goes by the hash of the bare id.
        priority = importance / (1 - np.array([hash_fraction(f"try {run_id}") for run_id in run_ids]))
        return cls(run_ids, is_right, group, weight, drawn_weight, importance, priority).only(np.argsort(-priority))

    def __len__(self) -> int:
        return len(self.run_ids)

    @property
    def are_even(self) -> bool:
        """Whether all right runs weigh the same, and all wrong ones."""
        return all(len(np.unique(self._drawn_weight[side])) <= 1 for side in (self.is_right, ~self.is_right))

    def only(self, which: Array) -> "Labels":
        return Labels(*(column[which] for column in vars(self).values()))

    def weights(self, first: int) -> Array:
        """For the sample of the first so many runs, and 0 for the others."""
        bar = self._priority[first] if first < len(self) else 0
        weights = self._drawn_weight * np.maximum(1, bar / self._importance) * (np.arange(len(self)) < first)
        # Every figure is within one side. The other's thinner sampling must not pass for heavy runs in its interval.
        for side in (self.is_right, ~self.is_right):
            if (own := side & (weights > 0)).any():
                weights[own] *= self._weight[own].sum() / weights[own].sum()
        return np.asarray(weights)


@dataclass(frozen=True)
class Drawn:
    labels: Labels
    out_of: int
    is_weighed: bool
    left_out: dict[str, int]


def draw(reader: Reader, today: Snapshot, snapshots: dict[str, Snapshot], most: int) -> Drawn:
    runs = runs_by_contract(reader)[today.terms.name]
    weights, is_weighed = label_weights(Weighed.of(runs))
    alike = [one for one in runs.snapshots if snapshots[one].terms.grouping == today.terms.grouping]
    unusable, left_out = reader.arrow(_UNUSABLE, contract=today.terms.name, alike=alike), {}
    for why in unusable.column_names[1:]:
        gone = np.isin(runs.position, unusable.filter(unusable[why])["position"].to_numpy()) & (weights > 0)
        left_out[why], weights[gone] = int(gone.sum()), 0
    places, drawn_weights = draw_labels(
        weights, runs.truth == WRONG, min(most, runs_that_fit(reader, today.terms.name))
    )
    ids = reader.pairs(_IDS, drawn=pa.table({"position": runs.position[places]}))
    run_ids = np.array([ids[position] for position in runs.position[places].tolist()], object)
    labels = Labels.ordered(run_ids, runs.truth[places] == RIGHT, runs.group[places], weights[places], drawn_weights)
    return Drawn(labels, int(np.count_nonzero(weights)), is_weighed, left_out)
