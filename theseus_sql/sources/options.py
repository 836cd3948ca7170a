"""The options for reading a file, for what the file itself leaves open."""

from __future__ import annotations

import codecs
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

from theseus_sql.errors import InputError, check_choice, check_count

VALUE_OPTIONS = ("decimal", "dayfirst", "date_format", "na_values", "text_columns")
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t"}


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    footer_rows: int | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    na_values: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    # Not the user's: the words of the one question that the table is opened for, and whether
    # it needs the rows in the file's order.
    words: frozenset[str] | None = None
    in_order: bool = False


def read_options(given: dict[str, Any], allowed: Collection[str], subject: str) -> ReadOptions:
    """Check the options that a user gave for `subject`, which takes those in `allowed`."""
    known = [f.name for f in fields(ReadOptions) if f.name not in ("words", "in_order")]
    options = dict(given)
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{name}= is not an option for reading; use {', '.join(known)}.")
        if name not in allowed:
            raise InputError(f"{name}= does not apply to {subject}; leave it out.")
        options[name] = _checked(name, value)
    return ReadOptions(**options)


def _checked(name: str, value: Any) -> Any:
    if name in ("na_values", "text_columns"):
        many = isinstance(value, Collection) and not isinstance(value, str)
        return tuple(map(str, value if many else [value]))
    if name in ("header_row", "footer_rows"):
        check_count(name, value, 0, 1000)
    elif name == "decimal":
        check_choice(name, value, (".", ","))
    elif name == "dayfirst":
        check_choice(name, value, (True, False))
    elif name == "sheet":
        if not isinstance(value, str):
            check_count(name, value, 1, 10_000)
    elif name == "separator":
        value = _SEPARATOR_NAMES.get(str(value), value)
        if not (isinstance(value, str) and len(value) == 1 and value not in '"\r\n'):
            raise InputError(f"separator={value!r} must be one character, such as ';' or 'tab'.")
    elif name == "date_format" and "%" not in str(value):
        raise InputError(f"date_format={value!r} must be a pattern such as '%d/%m/%Y'.")
    elif name == "encoding":
        try:
            value = codecs.lookup(str(value)).name
        except LookupError:
            raise InputError(
                f"encoding={value!r} is not known; use one such as 'cp1252', 'cp932' or 'utf-16'."
            ) from None
    return value
