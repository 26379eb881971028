import gzip

import numpy as np
import pytest

from tests.helpers import assert_close, assert_same
from tinygrad_nn.datasets import mnist_sample, read_digits

IMAGES, LABELS = mnist_sample()[1][:6]
PIXELS = np.rint(IMAGES.numpy().reshape(6, 784) * 255).astype(int).tolist()
ROWS = [[label, *row] for label, row in zip(LABELS.tolist(), PIXELS)]
NAMES = [f"pixel{i}" for i in range(784)]
HEADER = ["label", *NAMES]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "digits.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_digits(tmp_path / "digits.csv")

    return read


LABELLED = {
    "clean": text(ROWS),
    "header": text([HEADER, *ROWS]),
    "numbered header": text([range(785), *ROWS]),
    "half-numbered header": text([["label", *range(784)], *ROWS]),
    "BOM": "\ufeff" + text(ROWS),
    "CRLF": text(ROWS, end="\r\n"),
    "CR": text(ROWS, end="\r"),
    "blank rows": text([[], ROWS[0], [""] * 785, *ROWS[1:], []]),
    **{f"separator {mark!r}": text([HEADER, *ROWS], mark) for mark in (";", "\t", "|", " ", ", ")},
    "title": text([["My digits, 2026"], [], HEADER, *ROWS]),
    "title without header": text([["Digits", *[""] * 784], *ROWS]),
    "quotes": text([[f'"{x}"' for x in row] for row in (HEADER, *ROWS)]),
    "trailing separator": text(ROWS, end=",\n"),
    "label last": text([[*row[1:], row[0]] for row in ROWS]),
    "label last, named": text([[*row[1:], row[0]] for row in (HEADER, *ROWS)]),
    "row numbers": text([["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))]),
    "columns reversed": text([row[::-1] for row in (HEADER, *ROWS)]),
    "another column": text([[*HEADER, "note"], *([*row, "fine"] for row in ROWS)]),
    "a margin": text([["", *row] for row in (HEADER, *ROWS)]),
    "fractions": text([[row[0], *(x / 255 for x in row[1:])] for row in ROWS]),
    "decimal commas": text([map(float, row) for row in ROWS], ";").replace(".", ","),
    "gzip": gzip.compress(text(ROWS).encode()),
}


@pytest.mark.parametrize("name", LABELLED)
def test_the_same_digits_however_they_were_saved(read, name):
    digits = read(LABELLED[name])
    assert_close(digits.images, IMAGES)
    assert_same(digits.labels, LABELS)


@pytest.mark.parametrize(
    "rows",
    [PIXELS, [NAMES, *PIXELS], [["id", *NAMES], *([i, *row] for i, row in enumerate(PIXELS))]],
)
def test_images_without_labels(read, rows):
    digits = read(text(rows))
    assert_same(digits.images, IMAGES)
    assert digits.labels is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row"),
        (text([HEADER]), "no row"),
        (text([ROWS[0][:400], *ROWS]), "line 1 has 400 values"),
        (text([*ROWS, ROWS[0][:-1]]), "line 7 has 784 values"),
        (text([["seven", *PIXELS[0]], *ROWS]), "line 1, column 1: 'seven'"),
        (text([*ROWS, [1, "", *PIXELS[0][1:]]]), "line 7, column 2"),
        (text([*ROWS, [1, "nan", *PIXELS[0][1:]]]), "line 7, column 2"),
        (text([[1, 300, *PIXELS[0][1:]]]), "300"),
        (text([[50 + i, *row] for i, row in enumerate(PIXELS)]), "cannot tell"),
        (text([HEADER[:-1], *(row[:-1] for row in ROWS)]), "784 columns"),
        (text([row[:-1] for row in ROWS]), "a pixel is missing"),
        (text([NAMES, *ROWS]), "784 names"),
        (text(ROWS).encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_safely_is_explained(read, content, message):
    with pytest.raises(ValueError, match=f"digits.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("row", [0, 3])
@pytest.mark.parametrize("header", [[], [HEADER]], ids=["bare", "header"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "arrange",
    [lambda row: row, lambda row: [*row[1:], row[0]], lambda row: ["", *row, ""]],
    ids=["first", "last", "margins"],
)
def test_an_empty_label_is_named(read, row, header, separator, arrange):
    rows = [*header, *ROWS[:row], ["", *PIXELS[row]], *ROWS[row + 1 :]]
    with pytest.raises(ValueError, match=f"line {len(header) + row + 1}.*the label is empty"):
        read(text(map(arrange, rows), separator))
