"""Digits in CSV files: a row of 784 pixels for each image, with a label first, last or absent."""

import io
import itertools
import re
from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from .digits import Digits
from .files import FilePath, opened

PIXELS = 784
_SEPARATORS = ";\t|, "  # in a tie the first wins: beside any other, a comma is a decimal comma
_PADDING = _SEPARATORS + '"\r\n'
_LABEL = re.compile(r"label|class|target|digit|^y$", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"unnamed.*|index|(image.?)?id", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_NO_LABEL = "the label is empty: fill it in, or delete the row"

Line = tuple[int, str]  # its number in the file, and its text


def read_digits(path: FilePath) -> Digits:
    """The digits in a UTF-8 CSV file, gzipped or not. Pixels run from 0 to 255, or from 0 to 1."""
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig")
        lines = ((number, line) for number, line in enumerate(text, 1) if line.strip(_PADDING))
        try:
            names, first = _heading(lines)
            separator = _separator(first[1])
            width = len(_fields(first[1], separator))
            if not names and width not in (PIXELS, PIXELS + 1):
                raise ValueError(f"line {first[0]} has {width} values, not 784 or 785")
            names = names[1:] if len(names) > width and names[0] == "index" else names  # a margin
            if len(names) == width + 1:
                _check_first_label(first, separator, names)
            columns, named = _columns(names, width)
            table = _table(first, lines, separator, columns, named)
            pixels, labels = (table[:, 1:], table[:, 0]) if named else _told_apart(table)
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
            # pandas and R leave the column of row numbers without a name
            names = ["index", *fields] if line.lstrip('"')[0] in _SEPARATORS[:-1] else fields
    raise ValueError(f"found no row of {PIXELS} or {PIXELS + 1} numbers")


def _columns(names: list[str], width: int) -> tuple[list[int], bool]:
    """The columns to read, in order, and whether the header says that the first holds labels."""
    if not names:
        return list(range(width)), False
    if len(names) != width:
        raise ValueError(f"the header has {len(names)} names, but the rows have {width} values")
    columns = [i for i, name in enumerate(names) if not _ROW_NUMBER.fullmatch(name)]
    label = [i for i in columns if _LABEL.search(names[i])]
    label = label if len(label) == 1 else []
    pixels = [i for i in columns if i not in label]
    numbered = {tuple(map(int, re.findall(r"\d+", names[i]))): i for i in pixels}
    numbered.pop((), None)
    if len(numbered) == PIXELS:  # names such as pixel7 or 3x14 give the order
        others = sorted(set(pixels) - set(numbered.values()))
        label, pixels = label or others, [numbered[key] for key in sorted(numbered)]
    if len(label) > 1 or len(pixels) not in (PIXELS, PIXELS + (not label)):
        raise ValueError(f"expected 784 pixels and at most a 'label', not these {width} columns")
    return label + pixels, bool(label)


def _table(
    first: Line, rest: Iterator[Line], separator: str, columns: list[int], named: bool
) -> Array:
    """Some columns of the rows, as one array. It is read a block at a time."""
    blocks, delimiter = [], separator.strip(" ") or None
    lines, width = itertools.chain([first], rest), len(_fields(first[1], separator))
    while block := list(itertools.islice(lines, 1024)):
        rows = [line.strip(_PADDING).replace('"', "") for _, line in block]
        rows = rows if separator == "," else [row.replace(",", ".") for row in rows]
        try:
            blocks.append(np.loadtxt(rows, np.float32, None, delimiter, usecols=columns, ndmin=2))
            widths = {row.count(delimiter) + 1 if delimiter else len(row.split()) for row in rows}
            if widths != {width} or not np.isfinite(blocks[-1]).all():
                raise ValueError(f"lines {block[0][0]} to {block[-1][0]} hold an unreadable value")
        except ValueError:
            for line in block:
                _check_labels(line, first, separator, columns, named)
                _check_row(line, separator, width, columns)
            raise
    return np.concatenate(blocks)


def _filled(line: Line, separator: str) -> list[bool]:
    """Which cells hold anything. Unlike `_fields`, it keeps the empty ones at either end."""
    return [bool(cell.strip(_PADDING)) for cell in line[1].split(separator.strip(" ") or None)]


def _check_first_label(first: Line, separator: str, names: list[str]) -> None:
    filled = _filled(first, separator)
    if any(_LABEL.search(names[end]) and not filled[end] for end in (0, -1)):
        raise ValueError(f"line {first[0]}: {_NO_LABEL}")


def _check_labels(line: Line, first: Line, separator: str, columns: list[int], named: bool) -> None:
    """Raise if one of the two lines has a label, and the other an empty cell in its place."""
    here, there = _filled(line, separator), _filled(first, separator)
    if len(here) != len(there) or here == there:
        return
    used = np.flatnonzero(np.logical_or(here, there))
    ends = [used[0], used[-1]] if len(used) == PIXELS + 1 else []
    labels = [used[0] + columns[0]] if named else ends
    for i in np.flatnonzero(np.not_equal(here, there)):
        if i in labels:
            raise ValueError(f"line {(first if here[i] else line)[0]}, column {i + 1}: {_NO_LABEL}")


def _check_row(line: Line, separator: str, width: int, columns: list[int]) -> None:
    number, fields = line[0], _fields(line[1], separator)
    if len(fields) != width:
        raise ValueError(f"line {number} has {len(fields)} values, but the first row has {width}")
    for i in columns:
        if not _NUMBER.fullmatch(fields[i]):
            raise ValueError(f"line {number}, column {i + 1}: {fields[i][:40]!r} is not a number")


def _told_apart(table: Array) -> tuple[Array, Array | None]:
    """(pixels, labels) by the values. Unlike a label, a corner pixel is nearly always 0."""
    first, last = (
        np.count_nonzero(column) if np.isin(column, range(10)).all() else -1
        for column in (table[:, 0], table[:, -1])
    )
    if table.shape[1] == PIXELS:
        if first > len(table) / 2 and table[:, 0].max() > 1:
            raise ValueError("the first of 784 columns looks like labels, so a pixel is missing")
        return table, None
    if first >= 0 and first >= 4 * last:
        return table[:, 1:], table[:, 0]
    if first >= 0 and last >= 4 * first:
        return table[:, :-1], table[:, -1]
    raise ValueError(
        "cannot tell whether the first or the last column holds labels from 0 to 9: add a header "
        "row that calls one of them 'label'"
    )
