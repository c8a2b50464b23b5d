"""The wording of the notes on values beyond a detection limit."""

from ..support.results import detect_mahalanobis


def test_each_limit_has_one_note(table_t):
    result = detect_mahalanobis(table_t.assign(c=["<5", "< 5", ">90", *table_t.a[3:] ** 2]))
    assert [note for note in result.notes if "limit" in note] == [
        "Beyond a limit, so not tested: 2 values of c given as <5.",
        "Beyond a limit, so not tested: 1 value of c given as >90.",
    ]
