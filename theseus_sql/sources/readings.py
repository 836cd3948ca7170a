"""The ways to read a column of text as numbers, dates or booleans, each as SQL.

DuckDB's own casts are too willing: they round 1.6 to an integer and drop the zeros of 007.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from theseus_sql.sources.local import text

# Missing among numbers, dates and booleans. In a column of text they are labels like any other.
_MISSING = (
    *("na", "n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n", "-", "--", ".", "–", "—"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
_TIMES = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")


def is_among(value: str, texts: Iterable[str]) -> str:
    """Not by IN: DuckDB makes a join of that, which shuffles the rows and looks at every one."""
    return f"(list_position([{', '.join(map(text, texts))}], {value}) IS NOT NULL)"


MISSING = f"(@ IS NULL OR {is_among('lower(@)', _MISSING)})"


@dataclass(frozen=True)
class Reading:
    """`sql` gives the value of the text `@`, or NULL where the text does not fit.

    Readings that give different values for one text share an `option`, and `choice` is the
    setting of that option which picks this one.
    """

    sql: str
    option: str | None = None
    choice: object = None


NOTHING = Reading("CAST(NULL AS VARCHAR)")
TEXT = Reading("@")


def _when(pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match(@, {text(pattern)}) THEN {value} END"


def _dressed(currency: str) -> list[Reading]:
    """Numbers as spreadsheets show them: $1,234.50, 1 234,5, (7.75), 7.75- or in full width."""
    found = []
    for point, other in (".,", ",."):
        marks, digit = other + _SPACES, "[0-9０-９]"
        whole = rf"(0|[1-9１-９]{digit}{{0,14}}|０|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)"
        fraction = f"[{point}．]{digit}+"
        unit = f"( ?[{currency}] ?)?" if currency else ""
        number = rf"{unit}[-+−]?({whole}({fraction})?|{fraction})([eE][-+]?\d+)?{unit}"
        # Without a fraction, (1) and 65- are labels.
        owed = rf"\({unit}{whole}{fraction}{unit}\)|{unit}{whole}{fraction}-"
        signs = text(f"０１２３４５６７８９−．{point}{marks}{currency}()")
        plain = f"translate(@, {signs}, '0123456789-..')"
        positive = _when(f"[-−]?{number}" if currency else number, f"TRY_CAST({plain} AS DOUBLE)")
        negative = _when(owed, f"-TRY_CAST(rtrim({plain}, '-') AS DOUBLE)")
        found.append(Reading(f"coalesce({positive}, {negative})", "decimal", point))
    return found


def _dates(pattern: str, formats: list[str], choice: object = None) -> list[Reading]:
    """Dates alone, and dates of which some have a time."""

    def parsed(times: tuple[str, ...]) -> str:
        listed = ", ".join(text(day + time) for day in formats for time in times)
        return f"try_strptime(@, [{listed}])"

    option = None if choice is None else "dayfirst"
    return [
        Reading(_when(pattern, f"CAST({parsed(('',))} AS DATE)"), option, choice),
        Reading(_when(rf"({pattern})( .*)?", parsed((*_TIMES, ""))), option, choice),
    ]


def _marked(order: str) -> list[str]:
    return [mark.join(f"%{part}" for part in order) for mark in "/.-"]


_SPACES = " \u00a0\u202f'’"
_ISO = r"\d{4}-\d\d-\d\d"
_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_LONG_YEAR = r"\d\d?[/.-]\d\d?[/.-]\d{4}"
# Not 1.2.10, which is a version.
_SHORT_YEAR = r"\d\d?/\d\d?/\d\d|\d\d[.-]\d\d[.-]\d\d"
_MONTHS = [
    form.replace("M", month)
    for form in ("%d M %Y", "%d-M-%Y", "M %d, %Y", "M %d %Y")
    for month in ("%b", "%B")
]

# The first that fits every value wins. The usual ones avoid regular expressions, which are slow.
_READINGS = (
    NOTHING,
    Reading(
        "CASE WHEN strlen(@) = 1 OR CAST(TRY_CAST(@ AS BIGINT) AS VARCHAR) = @ "
        "THEN TRY_CAST(@ AS BIGINT) END"
    ),
    Reading(
        # A leading zero, or more digits than a float holds, marks an identifier.
        "CASE WHEN contains(@, '_') OR (@ >= '00' AND @ < '0:') THEN NULL "
        # What starts with a digit is not NaN, and is spared nullif, which casts twice.
        "WHEN strlen(@) < 16 AND @ >= '0' AND @ < ':' THEN TRY_CAST(@ AS DOUBLE) "
        "WHEN strlen(@) < 16 OR contains(@, '.') OR contains(lower(@), 'e') "
        "THEN nullif(TRY_CAST(@ AS DOUBLE), 'NaN') END",
        "decimal",
        ".",
    ),
    # One currency to a column: amounts in several do not add up.
    *(reading for currency in ("", "$", "€", "£", "¥￥円") for reading in _dressed(currency)),
    Reading(
        "CASE WHEN @ = 'true' THEN true WHEN @ = 'false' THEN false "
        "WHEN lower(@) IN ('true', 'yes') THEN true WHEN lower(@) IN ('false', 'no') THEN false END"
    ),
    Reading("CASE WHEN strlen(@) = 10 AND @ LIKE '____-__-__' THEN TRY_CAST(@ AS DATE) END"),
    Reading(
        "CASE WHEN @ LIKE '____-__-_____:__:__' THEN TRY_CAST(@ AS TIMESTAMP) ELSE "
        + _when(f"{_ISO}({_CLOCK})?", "TRY_CAST(@ AS TIMESTAMP)")
        + " END"
    ),
    Reading(_when(rf"{_ISO}{_CLOCK}(Z| UTC|[+-]\d\d(:?\d\d)?)", "TRY_CAST(@ AS TIMESTAMPTZ)")),
    *_dates(r"\d{4}[/.年-]\d\d?[/.月-]\d\d?日?", [*_marked("Ymd"), "%Y年%m月%d日"]),
    *_dates(r"\d\d?[ -][A-Za-z]+[ -]\d{4}|[A-Za-z]+ \d\d?,? \d{4}", _MONTHS),
    *_dates(_LONG_YEAR, _marked("dmY"), True),
    *_dates(_LONG_YEAR, _marked("mdY"), False),
    *_dates(_SHORT_YEAR, _marked("dmy"), True),
    *_dates(_SHORT_YEAR, _marked("mdy"), False),
    *_dates(_SHORT_YEAR, _marked("ymd"), "year first"),
)


def readings(date_format: str | None) -> list[Reading]:
    """Every reading but plain text, in order of preference. A user's own format comes second."""
    if date_format is None:
        return list(_READINGS)
    # As a literal its @ would be taken for the column.
    pattern = text(date_format).replace("@", "' || chr(64) || '")
    parsed = f"try_strptime(@, {pattern})"
    if not re.search("%-?[HIcXT]", date_format):
        parsed = f"CAST({parsed} AS DATE)"
    return [NOTHING, Reading(parsed), *_READINGS[1:]]
