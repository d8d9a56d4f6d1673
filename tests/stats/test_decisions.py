import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skilltax.core import InputError
from skilltax.stats.multiplicity import adjust
from skilltax.stats.verdict import verdict

PS = st.lists(st.floats(0, 1), min_size=1, max_size=12)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("holm", [0.06, None, 0.03, 0.06]),
        ("bonferroni", [0.12, None, 0.03, 0.09]),
        ("bh", [0.04, None, 0.03, 0.04]),
        ("none", [0.04, None, 0.01, 0.03]),
    ],
)
def test_worked_example(method, expected):
    assert adjust([0.04, None, 0.01, 0.03], method) == pytest.approx(expected)
    assert adjust([None], method) == [None]


@given(PS)
def test_bh_equals_scipy(ps):
    assert adjust(ps, "bh") == pytest.approx(stats.false_discovery_control(ps).tolist())


@given(PS, st.sampled_from(["holm", "bonferroni", "bh"]))
def test_a_larger_family_adds_tests_with_p_of_one_and_order_is_irrelevant(ps, method):
    assert adjust(ps, method, len(ps) + 3) == adjust([*ps, 1, 1, 1], method)[:-3]
    assert adjust(ps[::-1], method)[::-1] == adjust(ps, method)


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="at least 2"):
        adjust([0.1, 0.2], "holm", family=1)
    with pytest.raises(InputError, match="Did you mean 'holm'"):
        adjust([0.1], "holms")


@pytest.mark.parametrize(
    ("effect", "ci_low", "p", "margin", "expected"),
    [
        (5, 1, 0.01, None, "better"),
        (-2, -3, 0.01, 5, "worse"),
        (5, 1, 0.08, None, "cannot tell"),
        (0, -4, 1, 5, "no worse than"),
        (0, -5, 1, 5, "cannot tell"),
        (0, None, 1, 5, "cannot tell"),
        (None, None, 0.01, 5, "cannot tell"),
    ],
)
def test_verdict(effect, ci_low, p, margin, expected):
    assert verdict(effect, ci_low, p, 0.05, margin) == expected
