"""The functions that `even` leaves out, from the same sources, beside hand-written SQL."""

import tempfile
from functools import cache, partial

import matplotlib.pyplot as plt
import numpy as np

import theseus_sql as ts
from benchmarks import data, even, handwritten
from benchmarks import handwritten_models as models
from benchmarks.handwritten import by_text
from benchmarks.handwritten_models import FORMULA
from benchmarks.harness import SQL, US, Case
from benchmarks.tables import ship

_RANKED = even.JOBS["rank, 3 columns"][1]
_QUANTILES = ", ".join(str(i / 40) for i in range(1, 40))
# The commonest stores, the edges of forty bins, and the crossed cells.
_DRIVERS = [
    by_text("store"),
    f"SELECT percentile_cont(ARRAY[{_QUANTILES}]) WITHIN GROUP (ORDER BY latency) FROM {{t}}",
    by_text("region, store, ceil(ln(latency) * 3)").replace("1, 2", "1, 2, 3, 4"),
]


def where(condition):
    return by_text("store").replace("GROUP", f"WHERE {condition} GROUP")


def drawn(axes):
    axes.figure.canvas.draw()
    plt.close(axes.figure)


def bars():
    axes = plt.subplots(layout="constrained")[1]
    axes.bar_label(axes.bar([f"store_{i}" for i in range(12)], np.arange(12)))
    drawn(axes)


def dots():
    axes = plt.subplots(layout="constrained")[1]
    plt.colorbar(axes.scatter(*np.random.default_rng(0).random((2, 6000)), c=np.arange(6000)))
    drawn(axes)


def two_tables(path):
    rows = ts.table(path)
    ts.create_ship(*(rows.filter(rows.period == period) for period in data.PERIODS)).table("store")


def report(path):
    with tempfile.TemporaryDirectory() as folder:
        ship(path).report(f"{folder}/report.html", even.RANKED)


def latch(path):
    rows = ts.latch(path, "y = 1", "spare1 < 90", "spare0", "user_id")
    rows.latched.sum().execute()


ON_FILES = {
    "create_ship, table": (two_tables, [where(f"period = '{p}'") for p in data.PERIODS]),
    "filter, table": (
        lambda path: ship(path).filter("spare0 < 50").table("store"),
        [where("spare0 < 50")],
    ),
    "ship.test": (lambda path: ship(path).test(), [by_text("1")]),
    "plot, drawn": (lambda path: drawn(ship(path).plot("store")), [by_text("store")]),
    "segments": (lambda path: ship(path).segments(even.RANKED), _RANKED),
    "summary": (lambda path: ship(path).summary(even.RANKED), _RANKED),
    "report": (report, _RANKED),
    "drivers": (lambda path: ship(path).drivers(even.RANKED), _DRIVERS),
    "experiment": (
        lambda path: ts.experiment(path, ["spare0", "spare1"], "variant", "user_id"),
        [handwritten.by_unit(["spare0", "spare1"])],
    ),
    "probit": (lambda path: ts.probit(path, "y ~ period + region"), [by_text("region")]),
    "detect_separation": (
        lambda path: ts.detect_separation(path, "y ~ period + region"),
        [by_text("region")],
    ),
    "step": (lambda path: ts.logit(path, "y ~ period + region").step(), [by_text("region")]),
    "latch": (latch, [models.LATCH]),
}
ON_FITS = {
    "predict": (lambda fit: fit.predict().mean().execute(), [models.PREDICT]),
    "marginal_effects": (lambda fit: fit.marginal_effects(), [models.EFFECTS]),
    "partial_dependence": (lambda fit: fit.partial_dependence("spare0"), [models.DEPENDENCE]),
    "confusion": (lambda fit: fit.confusion(), [models.CONFUSION]),
    "roc": (lambda fit: fit.roc(), [models.ROC]),
    "shap importance": (lambda fit: fit.shap().importance, models.IMPORTANCE),
    "shap summary, drawn": (
        lambda fit: drawn(fit.shap().plot_summary()),
        [*models.IMPORTANCE, models.SAMPLE],
    ),
}
# Where we draw, the hand-written job ends with matplotlib's plainest chart of that size.
CHARTS = {"plot, drawn": bars, "shap summary, drawn": dots}


def by_hand(job, run, queries, source):
    run(queries, source)
    if job in CHARTS:
        CHARTS[job]()


def jobs(title, source, run):
    few = data.orders(5000)
    fit = cache(lambda: ts.logit(source, FORMULA))
    for job, (ours, queries) in (ON_FILES | ON_FITS).items():
        theirs = partial(by_hand, job, run, queries, source)
        ours(ts.logit(few, FORMULA) if job in ON_FITS else few)
        contenders = {US: ours, SQL: lambda _, theirs=theirs: theirs()}
        prepare = (lambda _: fit()) if job in ON_FITS else None
        yield Case(f"{title}: {job}", contenders, source, prepare=prepare, apart=False)


def cases():
    for rows in (data.SMALL, data.MEDIUM, data.LARGE):
        for kind, source in even.frames(rows):
            yield from jobs(f"{rows:,} rows, {kind}", source, handwritten.run)
