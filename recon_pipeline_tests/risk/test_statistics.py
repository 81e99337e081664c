from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from recon_pipeline.stats.label_sample import draw_labels
from recon_pipeline.stats.risk_fitting import Design, Labelled
from recon_pipeline.stats.risk_model import FOLDS, Features, Model, Part
from recon_pipeline.stats.risk_tests import grade_on_later_runs
from recon_pipeline.stats.runs import ALONE
from recon_pipeline.stats.triage import Risked, trade, widest

SCORE, OLD, NEW, WORD = 1, 2, 3, 4


def labelled(features, is_wrong, weight=None, group=None):
    size = len(features)
    folds = (np.arange(size) if group is None else group) % FOLDS
    weight, group = np.ones(size) if weight is None else weight, np.full(size, ALONE) if group is None else group
    return Labelled(features, np.asarray(is_wrong), weight, group, folds)


def scored(*scores):
    return [Features({SCORE: score}, frozenset(), (), 0) for score in scores]


def test_no_truth_about_a_group_reaches_its_risk():
    rng = np.random.default_rng(0)
    scores, group = rng.normal(size=300), np.arange(300) // 6
    runs = labelled(scored(*scores), rng.random(300) < expit(scores), group=group)
    before, after = (Design(one).model() for one in (runs, replace(runs, is_wrong=runs.is_wrong ^ (group == 3))))
    [run] = scored(1.0)
    assert [before.risk(run, fold) == after.risk(run, fold) for fold in (3, 4)] == [True, False]


def test_weights_undo_the_choice_of_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=4000)
    is_wrong = rng.random(4000) < expit(scores - 2)
    kept = is_wrong | (rng.random(4000) < 0.1)
    model = Design(labelled(scored(*scores[kept]), is_wrong[kept], np.where(is_wrong, 1.0, 10)[kept])).model()
    assert model.risk(scored(0.0)[0], 0) == pytest.approx(expit(-2), abs=0.03)


def test_a_word_that_only_one_release_gets_wrong_is_found_among_others():
    rng = np.random.default_rng(0)

    def run(release, *words):
        return Features({}, frozenset([release]), words, release)

    runs = [run(OLD if n < 300 else NEW, *np.flatnonzero(rng.random(200) < 0.3)[1:] + WORD) for n in range(500)]
    runs = [one._replace(words=(*one.words, WORD)) if n % 3 == 0 else one for n, one in enumerate(runs)]
    model = Design(
        labelled(runs, [(one.release == NEW and WORD in one.words) or rng.random() < 0.05 for one in runs])
    ).model()
    assert model.risk(run(NEW, WORD), 0) > 0.85 and max(model.risk(run(OLD, WORD), 0), model.risk(run(NEW), 0)) < 0.15
    assert model.reasons(run(NEW, WORD), 0)[0][0] == [NEW, WORD] and {len(part.added) for part in model.parts} == {1}


@pytest.mark.parametrize(("case", "beats_chance"), [("steady", True), ("only earlier", False), ("only groups", False)])
def test_the_test_is_on_later_runs_of_other_groups(case, beats_chance):
    rng = np.random.default_rng(1)
    scores, group = rng.normal(size=600), rng.integers(20, size=600) if case == "only groups" else None
    chance = {
        "steady": lambda: expit(2 * scores),
        "only earlier": lambda: expit(4 * scores * (np.arange(600) < 300)),
        "only groups": lambda: (rng.random(20) < 0.5)[group],
    }[case]()
    features = scored(*scores)
    if case == "only groups":  # enough numbers to know each group by
        marks = rng.normal(size=(20, 25))
        features = [Features(dict(enumerate(marks[one])), frozenset(), (), 0) for one in group]
    runs = labelled(features, rng.random(600) < chance, group=group)
    assert grade_on_later_runs(Design(runs), np.arange(600)).beats_chance is beats_chance


@pytest.mark.parametrize("case", ["nothing", "a constant", "a counter", "a date", "a tiny number"])
def test_knowing_only_the_time_does_not_beat_chance_while_accuracy_drifts(case):
    rng, places = np.random.default_rng(0), np.arange(900)
    measures = {"a counter": places, "a tiny number": places % 2 * 1e-200}.get(case)
    flags = {"a constant": places * 0, "a date": places // 30}.get(case)
    features = [
        Features(
            {} if measures is None else {SCORE: measures[n]}, frozenset([] if flags is None else [10 + flags[n]]), (), 0
        )
        for n in places
    ]
    runs = labelled(features, rng.random(900) < expit((places - 650) / 100))
    assert not grade_on_later_runs(Design(runs), places).beats_chance


def test_much_metadata_crowds_out_no_check_and_constants_crowd_out_nothing():
    rng, score, fails, scan = np.random.default_rng(0), 1_000, 1_001, 1_002

    def run(n, flags):
        measures = dict(enumerate(rng.normal(size=40))) | {score: n % 7}
        return Features(measures, frozenset(flags), (), 0, frozenset([score, fails]))

    varied = [run(n, [*range(100 + n % 2, 500, 2), *[fails] * (n % 5 == 0)]) for n in range(60)]
    constant = [run(n, [*range(100, 500), *[scan] * (n % 5 == 0)]) for n in range(60)]
    for features, wanted in ((varied, {score, fails}), (constant, {scan})):
        part, _ = Design(labelled(features, np.arange(60) % 5 == 0)).fit(np.ones(60, bool))
        assert wanted <= part.coefficients.keys()


def test_a_flag_with_an_added_term_is_one_reason():
    model = Model({}, {OLD: 0.5}, [Part(0, {OLD: 1}, {}, [([OLD], 3)])], False, 0.2)
    assert model.reasons(Features({}, frozenset([OLD]), (), 0), 0) == [([OLD], 2)]


def test_a_bounded_sample_keeps_the_rare_wrong_runs_and_the_rate():
    is_wrong = np.random.default_rng(5).random(15_000) < 0.01
    places, weights = draw_labels(np.ones(15_000), is_wrong, 1_000)
    assert len(places) == 1_000 and is_wrong[places].sum() == is_wrong.sum()
    assert np.average(is_wrong[places], weights=weights) == pytest.approx(is_wrong.mean(), rel=0.1)
    assert draw_labels(np.ones(100_000), np.arange(100_000) % 9 == 0, 1_000).places[0] >= 80_000


def risked(size, group=None, seed=0):
    rng = np.random.default_rng(seed)
    risk = np.round(expit(rng.normal(-2.5, 1.5, size)), 4)
    return Risked(risk, rng.random(size) > risk, np.ones(size), np.full(size, ALONE) if group is None else group)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("size", "precision"), [(300, 0.9), (2_000, 0.9), (2_000, 0.95), (300, 0.99)])
def test_independent_runs_get_mapies_threshold(size, precision):
    from mapie.risk_control import BinaryClassificationController

    runs = risked(size)
    steps = trade(runs, runs.risk)
    # Half a step keeps rounding from moving a run.
    thresholds = np.array([1 - step.max_risk - 0.00005 for step in steps])
    oracle = BinaryClassificationController(
        lambda risk: np.column_stack([risk, 1 - risk]),
        "precision",
        precision,
        confidence_level=0.975,
        list_predict_params=thresholds,
        fwer_method="fixed_sequence",
    ).calibrate(runs.risk[:, None], runs.is_right.astype(int))
    valid = [step for step, one in zip(steps, thresholds, strict=True) if one in oracle.valid_predict_params]
    passed = steps[: steps.index(found) + 1] if (found := widest(steps, precision)) else []
    assert passed[: len(valid)] == valid
    if passed != valid:  # MAPIE counts the wrong runs as ceil(runs * rate), which rounding can raise by one
        is_right = runs.is_right[runs.risk <= passed[len(valid)].max_risk]
        wrong = (~is_right).sum()
        assert (
            binom.cdf(wrong, len(is_right), 1 - precision) <= 0.025 < binom.cdf(wrong + 1, len(is_right), 1 - precision)
        )
    assert bool(len(valid)) == (precision < 0.99)


def test_copies_of_a_run_promise_no_more_than_the_run():
    once = risked(300)
    copies = [np.repeat(column, 10) for column in once[:3]]
    alone, grouped, ungrouped = (
        widest(trade(runs, once.risk), 0.9).share
        for runs in (once, Risked(*copies, np.arange(3_000) // 10), Risked(*copies, np.full(3_000, ALONE)))
    )
    assert grouped <= alone < ungrouped


def test_the_promise_is_for_todays_mix_of_runs():
    runs = risked(3_000)
    today = np.concatenate([runs.risk[:300], np.full(200, 0.45)])
    assert widest(trade(runs, runs.risk), 0.86).max_risk > 0.45 > widest(trade(runs, today), 0.86).max_risk
