"""Rows of cells as people lay them out, with titles, gaps and footers, reduced to a plain table."""

from __future__ import annotations

import csv
import itertools
import logging
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from theseus_sql.errors import DataError
from theseus_sql.sources import local
from theseus_sql.sources.options import ReadOptions
from theseus_sql.sources.storing import Cells

logger = logging.getLogger("theseus_sql")

Row = Sequence[str]
HEAD_ROWS = 200
LONGEST_LINE = 2**21
_DATUM = re.compile(r"[-+]?\d[\d.,:/ T-]*")


@dataclass(frozen=True)
class Grid:
    """A UTF-8 file that DuckDB can read as it is: a line of names, then rows."""

    path: Path
    names: tuple[str, ...]
    separator: str = ","


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))


def find_header(
    head: Sequence[Row], shown: str, header_row: int | None
) -> tuple[int, tuple[str, ...]]:
    """The number of the row that names the columns, from 1, and the names."""
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in head]
    if not any(filled):
        raise DataError(f"{shown} is empty; export it again.")
    width, _ = usual_width(head)
    if header_row == 0:
        return 0, ("",) * width
    if header_row is None:
        header_row = _likely_header(head, filled, width) + 1
        if header_row > 1:
            logger.info("%s: the column names are taken from row %d", shown, header_row)
    elif header_row > len(head) or not filled[header_row - 1]:
        raise DataError(f"header_row={header_row} is an empty row of {shown}; count rows from 1.")
    return header_row, tuple(" ".join(cell.split()) for cell in head[header_row - 1])


def _likely_header(head: Sequence[Row], filled: list[set[int]], width: int) -> int:
    first = next(number for number, places in enumerate(filled) if places)
    body = [places for row, places in zip(head, filled, strict=True) if len(row) == width]
    # pandas and R leave their first column without a name.
    used = set().union(*body) - {0}
    has_data = [any(_DATUM.fullmatch(cell.strip()) for cell in row) for row in head]
    for number, places in enumerate(filled):
        if places and places >= used:
            titled = all(len(above) <= max(len(used) / 2, 1) for above in filled[:number])
            if number == first or (not has_data[number] and (titled or any(has_data[number:]))):
                return number
            break
    # Some column has no name, so settle for the first row that names half of them.
    naming = (n for n, places in enumerate(filled) if places and len(places) >= len(used) / 2)
    number = next(naming, first)
    return first if has_data[number] else number


def write_grid(rows: Iterable[Row], path: Path, shown: str, options: ReadOptions) -> Grid:
    """Write the table among `rows` to `path`. A row that does not match the header is an error."""
    rows = iter(rows)
    head = list(itertools.islice(rows, HEAD_ROWS + (options.header_row or 0)))
    start, names = find_header(head, shown, options.header_row)
    numbered = enumerate(itertools.chain(head[start:], rows), start + 1)
    width = len(names)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(range(width))
        for number, row in _without_footer(numbered, options.footer_rows or 0):
            if len(row) != width and (len(row) < width or not is_blank(row[width:])):
                raise DataError(
                    f"Row {number:,} of {shown} has {len(row)} cell(s) for {width} columns, from "
                    f"{row[0][:40]!r} on; mend it, or pass separator=, header_row= or footer_rows=."
                )
            writer.writerow(row[:width])
    return Grid(path, names)


def _without_footer(rows: Iterable[tuple[int, Row]], count: int) -> Iterator[tuple[int, Row]]:
    held: deque[tuple[int, Row]] = deque()
    for numbered in rows:
        if not is_blank(numbered[1]):
            held.append(numbered)
            if len(held) > count:
                yield held.popleft()


def cells_of(grids: Sequence[Grid], shown: str, usual_decimal: str | None) -> Cells:
    """The rows of all the grids, with their columns matched by name."""
    layouts: dict[tuple[tuple[str, ...], str], list[Path]] = {}
    for grid in grids:
        layouts.setdefault((grid.names, grid.separator), []).append(grid.path)
    wanted, queries = _keys(grids[0].names), []
    for (names, separator), paths in layouts.items():
        keys = _keys(names)
        if odd := set(keys) ^ set(wanted):
            raise DataError(
                f"Column {min(odd)!r} is in only some files of {shown}; "
                "match only files that have the same columns."
            )
        types = ", ".join(f"c{wanted.index(key)}: 'VARCHAR'" for key in keys)
        queries.append(
            f"FROM read_csv({local.file_list(paths)}, columns = {{{types}}}, header = true, "
            f"delim = {local.text(separator)}, quote = '\"', escape = '\"', auto_detect = false, "
            f"hive_partitioning = false, max_line_size = {LONGEST_LINE}, "
            # The default of 16 lines for each thread is too much under a small memory limit.
            f"buffer_size = {2 * LONGEST_LINE})"
        )
    query = " UNION ALL BY NAME ".join(queries)
    size = sum(grid.path.stat().st_size for grid in grids)
    return Cells(query, grids[0].names, usual_decimal, _tail(paths[-1]), size)


def _tail(path: Path) -> str | None:
    """At least the last row of a file, unless it is compressed."""
    if path.suffix.lower() == ".gz":
        return None
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - LONGEST_LINE, 0))
        end = file.read().rstrip()
    # A line end may be inside a quoted cell.
    return end[max(end.rfind(b"\n") - 1024, 0) :].decode(errors="ignore")


def _keys(names: Sequence[str]) -> list[str]:
    return [name.lower() for name in local.distinct_names(names)]
