"""Timing contenders: each in a process of its own, for its peak memory, or else in turns."""

import gc
import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

US, SQL = "theseus_sql", "hand-written SQL"
_MOST_RUNS = 7
# Runs stop once each contender has had, on average, these seconds: after three runs, or any.
_ENOUGH, _PLENTY = 1.5, 4.0


@dataclass(frozen=True)
class Case:
    """Contenders are top-level functions, or partials of them, of one argument.

    Each is called on `warm_up`, so that imports are not timed, and then timed on `data`.
    `prepare` turns either into the argument, untimed: it loads a frame, say.
    """

    title: str
    contenders: dict[str, Callable[[Any], Any]]
    data: Any
    warm_up: Any = None
    prepare: Callable[[Any], Any] | None = None
    apart: bool = True  # False where the contenders share a server, and memory is not measured


def report(suite: str, cases: Iterable[Case], peers: bool) -> None:
    print(f"\n## {suite}\n\n| Case | Contender | Seconds | Against us | Peak MB | Result |")
    print("|---|---|--:|--:|--:|---|", flush=True)
    for case in cases:
        ours = None
        chosen = {n: c for n, c in case.contenders.items() if peers or n.startswith((US, SQL))}
        for name, (seconds, peak, result) in zip(chosen, _results(case, chosen), strict=True):
            memory = f"{peak:,.0f}" if case.apart else ""
            title, ours = ("", ours) if ours else (case.title, seconds)
            cells = (
                title,
                name,
                f"{seconds:.3f}",
                f"{seconds / ours:.2f}×",
                memory,
                result,
            )
            print(f"| {' | '.join(cells)} |", flush=True)


def _results(case: Case, contenders: dict) -> list[tuple[float, float, str]]:
    measure = partial(_measure, data=case.data, warm_up=case.warm_up, prepare=case.prepare)
    if not case.apart:
        return measure([*contenders.values()])
    found = []
    for contender in contenders.values():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found += pool.submit(measure, [contender]).result()
    return found


def _measure(contenders, data, warm_up, prepare) -> list[tuple[float, float, str]]:
    """For each: the median time, the peak memory, and the result if it is text.

    They take turns, so that a machine that slows down for a while slows them all.
    """
    warnings.simplefilter("ignore")
    prepare = prepare or (lambda value: value)
    for contender in contenders if warm_up is not None else ():
        contender(prepare(warm_up))
    argument, peak = prepare(data), 0.0
    times, results = [[] for _ in contenders], [""] * len(contenders)
    for run in range(1, _MOST_RUNS + 1):
        for number, contender in enumerate(contenders):
            gc.collect()  # a file that is still open is not parsed again
            started = time.perf_counter()
            result = contender(argument)
            times[number].append(time.perf_counter() - started)
            result = results[number] = result if isinstance(result, str) else ""
        peak = peak or _peak_megabytes()
        if statistics.mean(map(sum, times)) > (_ENOUGH if run >= 3 else _PLENTY):
            break
    return [(statistics.median(own), peak, text) for own, text in zip(times, results, strict=True)]


def _peak_megabytes() -> float:
    # getrusage would count the parent's memory too.
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0.0)
