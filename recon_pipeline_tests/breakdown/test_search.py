import numpy as np
import pytest
from scipy import sparse

from recon_pipeline.stats.weak_spots import Labelled, find_weak_spots

RUNS = 2_000


def labelled(rng, has, chance, *, group=None, stratum=None):
    group = np.arange(RUNS) if group is None else group
    is_wrong, lots = rng.random(RUNS)[group] < chance, rng.integers(2**62, size=RUNS)[group]
    return Labelled(is_wrong, np.zeros(RUNS, int) if stratum is None else stratum, lots, sparse.csr_array(has * 1.0))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_spots_come_costliest_first_and_overlapping_conditions_are_one(rng):
    has = rng.random((RUNS, 100)) < 0.25
    has[:, 1] = has[:, 0] & (rng.random(RUNS) < 0.9)
    has[:, 4] = rng.random(RUNS) < 0.04
    chance = np.select([has[:, 0], has[:, 2] & has[:, 3], has[:, 4]], [0.6, 0.9, 0.9], 0.05)
    assert find_weak_spots(labelled(rng, has, chance)) == [(0,), (2, 3), (4,)]


def test_what_is_no_worse_than_the_average_is_no_spot(rng):
    has = np.arange(RUNS)[:, None] % 3 == np.arange(2)
    assert find_weak_spots(labelled(rng, has, np.select(list(has.T), [0.6, 0.3], 0.02))) == [(0,)]


def test_a_symptom_gives_way_to_its_causes_but_not_to_its_own_side_effects(rng):
    has = rng.random((RUNS, 50)) < 0.1
    has[:, 9] = has[:, :3].any(axis=1) | (rng.random(RUNS) < 0.1)
    found = find_weak_spots(labelled(rng, has, np.where(has[:, :3].any(axis=1), 0.9, 0.02)), {9})
    assert sorted(found) == [(0,), (1,), (2,)]
    assert find_weak_spots(labelled(rng, has, np.where(has[:, 9], 0.9, 0.02)), {9}) == [(9,)]


def test_chance_in_groups_is_no_spot_though_it_would_be_one_among_independent_runs(rng):
    group = np.arange(RUNS) // 10
    histories = [labelled(rng, (rng.random((RUNS, 200)) < 0.1)[group], 0.3, group=group) for _ in range(10)]
    assert not any(map(find_weak_spots, histories))
    assert find_weak_spots(
        Labelled(histories[0].is_wrong, histories[0].stratum, np.arange(RUNS), histories[0].conditions)
    )


def test_runs_whose_good_news_has_not_come_are_no_spot(rng):
    has = rng.random((RUNS, 20)) < 0.3
    has[:, 0] = waits = np.arange(RUNS) > 1_600
    chance = np.where(waits, 0.7, 0.2)
    assert find_weak_spots(labelled(rng, has, chance)) == [(0,)]
    assert find_weak_spots(labelled(rng, has, chance, stratum=waits.astype(int))) == []
