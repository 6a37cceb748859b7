from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelight.colon.crads import size_category
from sidelight.colon.findings import Distension, Finding, ViewReading
from sidelight.colon.marks import choose_marks
from sidelight.colon.pairing import pair_lesions
from sidelight.inference.explanation import Explanation


def spans(*middles_and_sizes):
    return np.array([[(0, 0, x - d / 2), (0, 0, x + d / 2)] for x, d in middles_and_sizes], float)


def finding(centre=(0, 0, 0), diameter_mm=8.0, lesion=0):
    explanation = Explanation(0.9, 2.2, -4.0, ())
    found = Finding(centre, diameter_mm, (centre, centre), (1, 0, 0), False, explanation)
    return replace(found, lesion=lesion)


def view(*marks, shift=(0, 0, 0)):
    """Marks are (angle along an arch of colon, diameter), on its outer wall."""
    arch = np.linspace(0, np.pi, 240)
    line = 150 * np.stack([np.cos(arch), 0 * arch, np.sin(arch)], -1) + shift
    findings = [
        finding(tuple(168 * np.array([np.cos(a), 0, np.sin(a)]) + shift), d) for a, d in marks
    ]
    return ViewReading(Distension.DISTENDED, findings=tuple(findings), centreline_lps_mm=line)


def lesions(views):
    return [[mark.lesion for mark in each.findings] for each in pair_lesions(views)]


def test_two_outlines_of_one_polyp_give_one_mark_of_the_better_ones_size():
    (mark,) = choose_marks(spans((0, 12), (1, 8)), np.array([0.95, 0.99]), 0.5)
    assert (mark.candidate, mark.diameter_mm) == (1, 8)


def test_lobes_are_measured_together():
    (mark,) = choose_marks(spans((0, 20), (14, 20)), np.array([0.99, 0.98]), 0.5)
    assert mark.diameter_mm == 34


def test_a_weaker_lobe_of_a_mass_adds_to_its_size_and_gets_no_mark_of_its_own():
    (mark,) = choose_marks(spans((0, 20), (18, 20)), np.array([0.99, 0.6]), 0.5)
    assert mark.diameter_mm == 38


def test_a_polyp_is_not_swallowed_by_the_bend_it_sits_on():
    (mark,) = choose_marks(spans((0, 14), (12, 42)), np.array([0.95, 0.88]), 0.5)
    assert mark.diameter_mm == 14


def test_two_small_polyps_side_by_side_keep_their_own_marks():
    marks = choose_marks(spans((0, 7), (9, 7)), np.array([0.99, 0.98]), 0.5)
    assert [mark.diameter_mm for mark in marks] == [7, 7]


def test_a_true_6_mm_polyp_measured_short_is_shown_and_a_4_mm_one_is_not():
    marks = choose_marks(spans((0, 5.0), (50, 4.0)), np.ones(2), 0.5)
    assert [mark.candidate for mark in marks] == [0]


@given(st.integers(0, 2**32 - 1))
def test_the_best_candidate_is_always_marked_and_none_below_the_threshold(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(30)
    marks = choose_marks(spans(*rng.uniform((0, 6), (200, 30), (30, 2))), scores, 0.5)
    chosen = [mark.candidate for mark in marks]
    assert chosen[0] == scores.argmax()
    assert len(set(chosen)) == len(chosen)
    assert scores[chosen].min() >= 0.5


@given(st.tuples(*[st.floats(-300, 300)] * 3))
def test_pairing_does_not_depend_on_where_the_table_was(shift):
    supine, prone = view((0.5, 8), (2.0, 14)), view((2.05, 13), (0.55, 8.5), shift=shift)
    assert lesions([supine, prone]) == [[1, 2], [2, 1]]


def test_marks_far_apart_or_unlike_in_size_are_separate_lesions():
    assert lesions([view((0.5, 8)), view((2.5, 8))]) == [[1], [2]]
    assert lesions([view((0.5, 6)), view((0.5, 30))]) == [[1], [2]]


def test_a_lesion_has_one_mark_a_view_even_with_three_positions():
    views = [view((1.0, 9), (1.1, 9)), view((1.0, 9)), view((1.0, 9))]
    assert lesions(views) == [[1, 2], [1], [1]]


@pytest.mark.parametrize(
    ("marks", "category"),
    [
        ([], None),
        ([(1, 9.4)], "C2"),
        ([(1, 7), (1, 7), (2, 8), (2, 8)], "C2"),
        ([(1, 7), (2, 7), (3, 7)], "C3"),
        ([(1, 9.0), (1, 9.5)], "C3"),
        ([(1, 29.5)], "C4"),
    ],
)
def test_size_category_counts_lesions_and_never_says_c1(marks, category):
    assert size_category(finding(diameter_mm=d, lesion=n) for n, d in marks) == category
