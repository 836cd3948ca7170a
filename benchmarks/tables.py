"""From a Parquet file to a finished table of contributions, beside theseusplot."""

from functools import partial

import theseus_sql as ts
from benchmarks import data, handwritten
from benchmarks.harness import SQL, US, Case


def ship(source):
    return ts.compare(source, "y", by="period", groups=data.PERIODS)


def ours(column, source):
    return ship(source).table(column)


def ours_by_user(column, source):
    ts.compare(source, "y", by="period", groups=data.PERIODS, unit="user_id").table(column)


def peer(columns, path):
    import pandas as pd
    from theseusplot import create_ship

    rows = pd.read_parquet(path, columns=["period", "y", *columns])
    theirs = create_ship(*(rows[rows["period"] == period] for period in data.PERIODS))
    return [theirs.table(column) for column in columns]


def ours_on_flights(column, path):
    return ts.compare(path, "arr_delay <= 15", by="month", groups=(11, 12)).table(column)


def peer_on_flights(column, path):
    import pandas as pd
    from theseusplot import create_ship

    rows = pd.read_parquet(path, columns=["month", "arr_delay", column]).dropna(subset="arr_delay")
    rows["y"] = rows["arr_delay"] <= 15
    return create_ship(rows[rows["month"] == 11], rows[rows["month"] == 12]).table(column)


def cases():
    large, small = data.events(data.LARGE), data.events(data.SMALL)
    kinds = {
        "a text column": ("country", handwritten.by_text("country")),
        "a binned number": ("amount", handwritten.by_number("amount")),
    }
    for kind, (column, query) in kinds.items():
        contenders = {
            US: partial(ours, column),
            SQL: partial(handwritten.run, [query]),
            "theseusplot": partial(peer, [column]),
        }
        yield Case(f"20M rows by {kind}", contenders, large, small)
    contenders = {
        US: partial(ours_by_user, "country"),
        SQL: partial(handwritten.run, [handwritten.by_text_and_unit("country")]),
    }
    yield Case("20M rows, with intervals by user", contenders, large, small)
    for column in ("origin", "tailnum"):
        contenders = {
            US: partial(ours_on_flights, column),
            "theseusplot": partial(peer_on_flights, column),
        }
        warm_up = data.stored(
            "flights_few.parquet", f"FROM '{data.FLIGHTS}' USING SAMPLE 200 (reservoir, 1)"
        )
        yield Case(f"Flights by {column}", contenders, data.FLIGHTS, warm_up)
