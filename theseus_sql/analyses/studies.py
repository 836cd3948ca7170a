"""A ship's study, made again if a question needs columns of its files that were not read."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import ibis.expr.types as ir

from theseus_sql.analyses.study import Study
from theseus_sql.sources import Source
from theseus_sql.sql.parse import Spec


class Studies:
    """`make` takes a table for each source, and uses the columns in `specs`."""

    def __init__(self, sources: Sequence[Source], specs: Any, make: Callable[..., Study]) -> None:
        self._sources, self._specs, self._make = sources, specs, make
        self._made: tuple[Sequence[ir.Table], Study] | None = None
        if self.is_open:  # so that a mistake is reported where it was made
            self.about(())

    @property
    def is_open(self) -> bool:
        return all(source.is_open for source in self._sources)

    def about(self, columns: Any) -> Study:
        return self._of(*(source.table((self._specs, columns)) for source in self._sources))

    def filter(self, condition: Spec) -> Studies:
        specs = self._specs, condition
        return Studies(self._sources, specs, lambda *tables: self._of(*tables).filter(condition))

    def _of(self, *tables: ir.Table) -> Study:
        if self._made is None or not all(map(operator.is_, self._made[0], tables)):
            self._made = tables, self._make(*tables)
        return self._made[1]
