import numpy as np
import pytest

from sidelight.errors import SidelightError
from sidelight_training.workbench.scores import METHODS, consensus, score_features


def quiet(*_):
    pass


def strong_weak_noise_constant(count=400):
    random = np.random.default_rng(0)
    chosen = random.random(count) < 0.3
    rows = random.normal(size=(count, 6)) + chosen[:, None] * np.array([2, 1, 0, 0, 0, 0])
    return rows * [0.001, 100, 1, 1, 1, 0], chosen


@pytest.mark.parametrize("name", METHODS)
def test_features_rank_by_their_true_effect_whatever_their_scale(name):
    values = score_features(name, *strong_weak_noise_constant(), quiet).values
    assert values[0] > values[1] > values[2:].max()
    assert values[5] == 0


@pytest.mark.parametrize("name", METHODS)
def test_a_perfect_feature_and_gaps_give_finite_scores(name):
    rows, chosen = strong_weak_noise_constant(60)
    rows[:, 3], rows[::3, 1] = chosen, np.nan
    values = score_features(name, rows, chosen, quiet).values
    assert np.isfinite(values).all()
    assert values.argmax() == 3


@pytest.mark.parametrize("name", ["relief", "trees"])
def test_features_that_matter_only_together_are_found(name):
    rows = np.random.default_rng(0).uniform(-1, 1, (400, 6))
    values = score_features(name, rows, rows[:, 0] * rows[:, 1] > 0, quiet).values
    assert values[:2].min() > 2 * values[2:].max()


def test_statistics_match_figures_worked_by_hand():
    chosen = np.arange(6) < 3
    assert score_features(
        "anova", np.c_[[1.0, 2, 3, 4, 5, 6]], chosen, quiet
    ).values == pytest.approx([13.5])
    column = np.c_[[1.0] * 30 + [0] * 10 + [1] * 10 + [0] * 30]
    assert score_features("chi2", column, np.arange(80) < 40, quiet).values == pytest.approx(
        [20 - 1]
    )


def test_consensus_counts_ranks_and_says_when_a_sample_was_used():
    result = consensus(*strong_weak_noise_constant(700), quiet)
    assert result.values[:2] == pytest.approx([1, 5 / 6])
    assert result.ranks.keys() == METHODS.keys()
    assert result.note == "I-Relief used a sample of 600 rows."


def test_a_selection_of_one_row_is_refused_with_the_reason():
    with pytest.raises(SidelightError, match="two rows on each side"):
        score_features("anova", np.eye(5), np.arange(5) == 0, quiet)
