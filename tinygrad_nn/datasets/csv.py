"""Digits in CSV files: a row of 784 pixels for each image, with a label first, last or absent."""

import io
import itertools
import re
from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from .digits import Digits, is_label
from .files import FilePath, opened

PIXELS = 784
_SEPARATORS = ";\t|, "  # in a tie the first wins: beside any other, a comma is a decimal comma
_PADDING = _SEPARATORS + '"\r\n'
_LABEL = re.compile(r"label|class|target|digit|^y$", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"unnamed.*|index|(image.?)?id", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)

Line = tuple[int, str]  # its number in the file, and its text


def read_digits(path: FilePath) -> Digits:
    """The digits in a UTF-8 CSV file, gzipped or not. Pixels run from 0 to 255, or from 0 to 1."""
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig")
        lines = ((number, line) for number, line in enumerate(text, 1) if line.strip(_PADDING))
        try:
            names, first = _heading(lines)
            table = _table(itertools.chain([first], lines), _separator(first[1]))
            pixels, labels = _columns(table, names)
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    return Digits(pixels, labels, path)


def _separator(line: str) -> str:
    return next((mark for mark in _SEPARATORS if line.count(mark) >= PIXELS - 1), "") or max(
        _SEPARATORS, key=line.count
    )


def _fields(line: str, separator: str) -> list[str]:
    return [field.strip(' "') for field in line.strip(_PADDING).split(separator.strip(" ") or None)]


def _heading(lines: Iterator[Line]) -> tuple[list[str], Line]:
    """Skip titles, and return the column names (if any) and the first row of numbers."""
    names: list[str] = []
    for number, line in lines:
        if "\0" in line:
            raise ValueError("this is not UTF-8 text: save it as CSV UTF-8")
        fields = _fields(line, _separator(line))
        numbers = [field for field in fields if _NUMBER.fullmatch(field)]
        counting = (
            len(numbers) >= PIXELS
            and len(set(numbers)) == len(numbers)
            and all(
                a.isdigit() and b == str(int(a) + 1) for a, b in itertools.pairwise(numbers[1:-1])
            )
        )  # pandas names columns 0, 1, 2, ...
        if not counting and 2 * len(numbers) > len(fields) and (len(fields) > 3 or names):
            return names, (number, line)
        if len(fields) >= PIXELS:
            names = fields
    raise ValueError(f"found no row of {PIXELS} or {PIXELS + 1} numbers")


def _table(lines: Iterator[Line], separator: str) -> Array:
    """The rows as one array, read a block at a time."""
    blocks: list[Array] = []
    width = 0
    while block := list(itertools.islice(lines, 1024)):
        width = width or len(_fields(block[0][1], separator))
        if not PIXELS <= width <= PIXELS + 2:
            raise ValueError(f"line {block[0][0]} has {width} values, not {PIXELS} or {PIXELS + 1}")
        rows = [line.strip(_PADDING).replace('"', "") for _, line in block]
        rows = rows if separator == "," else [row.replace(",", ".") for row in rows]
        try:
            values = np.loadtxt(rows, np.float32, None, separator.strip(" ") or None, ndmin=2)
            if values.shape[1] != width or not np.isfinite(values).all():
                raise ValueError(
                    f"lines {block[0][0]} to {block[-1][0]} hold a number out of range"
                )
        except ValueError:
            for line in block:
                _check_row(line, separator, width)
            raise
        blocks.append(values)
    return np.concatenate(blocks)


def _check_row(line: Line, separator: str, width: int) -> None:
    fields = _fields(line[1], separator)
    if len(fields) != width:
        raise ValueError(f"line {line[0]} has {len(fields)} values, but the first row has {width}")
    for column, field in enumerate(fields, 1):
        if not _NUMBER.fullmatch(field):
            raise ValueError(f"line {line[0]}, column {column}: {field[:40]!r} is not a number")


def _columns(table: Array, names: list[str]) -> tuple[Array, Array | None]:
    """Tell the pixels from the labels, by the header or else by the values."""
    if len(names) == table.shape[1] - 1:  # row numbers, in a column without a name
        if (np.diff(np.sort(table[:, 0])) <= 0).any():
            raise ValueError(f"the header has {len(names)} names, but the rows have one more value")
        table = table[:, 1:]
    if names and len(names) != table.shape[1]:
        raise ValueError(
            f"the header has {len(names)} names, but rows have {table.shape[1]} values"
        )
    if names and _ROW_NUMBER.fullmatch(names[0]):
        table, names = table[:, 1:], names[1:]
    named = [i for i, name in enumerate(names) if _LABEL.search(name)]
    named = named if len(named) == 1 else []
    if table.shape[1] == PIXELS and not named:
        return table, None
    if table.shape[1] != PIXELS + 1:
        raise ValueError(
            f"expected {PIXELS} pixels and at most a label, not {table.shape[1]} columns"
        )
    column = named[0] if named else _label_column(table)
    return np.delete(table, column, 1), table[:, column]


def _label_column(table: Array) -> int:
    """The first or the last. The other is a corner pixel, which is nearly always 0."""
    first, last = (
        np.count_nonzero(column) if (is_label(column) & (column <= 9)).all() else -1
        for column in (table[:, 0], table[:, -1])
    )
    if first >= 0 and first >= 4 * last:
        return 0
    if last > 0 and first >= 0 and last >= 4 * first:
        return PIXELS
    raise ValueError(
        "cannot tell whether the first or the last column holds labels from 0 to 9: add a header "
        "row that calls one of them 'label'"
    )
