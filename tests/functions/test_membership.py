"""IN UNNEST gives the same whether the rows share one array or each has its own."""

import pytest

from tests.support import rows

NAN = "CAST('nan' AS FLOAT64)"


@pytest.mark.parametrize("array", ["{}", "IF(o >= 0, {}, NULL)"], ids=["shared", "own"])
@pytest.mark.parametrize(
    ("values", "elements", "want"),
    [
        ("[1, 2, NULL]", "[1, 3]", [True, False, None]),
        ("[1, 2, NULL]", "[1, NULL]", [True, None, None]),
        ("[1, NULL]", "ARRAY<INT64>[]", [False, False]),
        ("[1, NULL]", "CAST(NULL AS ARRAY<INT64>)", [False, False]),
        (f"[-0.0, 1.5, {NAN}, NULL]", f"[0.0, {NAN}]", [True, False, False, None]),
        (f"[{NAN}, 1]", "[1.0, NULL]", [None, True]),
        ("[NUMERIC '1.50', 2]", "[NUMERIC '1.5']", [True, False]),
        ("[INTERVAL 24 HOUR, INTERVAL 1 HOUR]", "[INTERVAL 1 DAY]", [True, False]),
        ("[(1, 2), (1, NULL), (3, NULL), (4, 4), NULL]", "[(1, 2), (NULL, 5)]", [True, None, None, False, None]),
    ],
)
def test_in_unnest(bq, array, values, elements, want):
    sql = f"SELECT x IN UNNEST({array.format(elements)}) FROM UNNEST({values}) AS x WITH OFFSET AS o ORDER BY o"
    assert [found for (found,) in rows(bq, sql)] == want
