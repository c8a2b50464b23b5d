"""Shortcuts to make a result, read its queries and statuses, and decide its queries."""

import o3plot


def get_queried_cells(result, kind):
    queries = result.queries.query("kind == @kind")
    return sorted(zip(queries["row"], queries["variable"]))


def get_statuses(result):
    return result.annotated()["o3_status"].astype(str).to_numpy()


def get_queried_rows(result, kind=None):
    queries = result.queries
    return set(queries.row if kind is None else queries.row[queries.kind == kind])


def fill_decisions(queries, decisions):
    """Return a copy of `queries`, with the decision, new value and reason that `decisions` has per row."""
    queries = queries.copy()
    for row, entries in decisions.items():
        (index,) = queries.index[(queries["row"] == row) & queries["decision"].isna()]
        queries.loc[index, ["decision", "new_value", "reason"]] = [*entries, None, None][:3]
    return queries


def detect_mahalanobis(data, **options):
    return o3plot.detect(data, "mahalanobis", **options)


def has_note(result, *words):
    return any(all(word in note for word in words) for note in result.notes)
