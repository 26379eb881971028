"""The boxes of a drawing: one for each layer or operation, which all the steps of a loop share."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.graph import Node
from .notation import Text
from .quantities import UNSHOWN, Layer, Name, Quantity

_MOST_SHOWN = 6  # numbers in a value
_OPS = {"contract": "product", "affine": "linear", "fixed_power": "power", "concatenate": "join"}
_OPS |= {"negative_log_likelihood": "negative log-likelihood", "convolve": "convolution"}
_OPS |= {"convolve_back": "transposed convolution"}


@dataclass(eq=False)
class Box:
    """`shown` is the quantity that it gives; of a loop's, the first."""

    shown: Quantity
    title: str  # of a layer that is not opened
    frame: str  # the title of the opened layer that it lies in
    gradient: Array = None
    parameters: list[Quantity] = field(default_factory=list)
    sources: dict["Box", bool] = field(default_factory=dict)  # and whether from an earlier step

    @property
    def colour(self) -> str:
        if self.title:
            return "#fdf0c5"
        if self.shown.is_leaf:
            return "#cfe3f7"
        return "#ffffff" if self.shown.op else "#eeeeee"

    def lines(self, style: Text) -> list[str]:
        x = self.shown
        word = self.title or _OPS.get(x.op, x.op.replace("_", " "))
        head = " = ".join(filter(None, [_name(x, style), style.word(word)]))
        lines = [head, f"shape {x.shape}" if x.shape else ""]
        lines += [f"{_name(p, style)} {p.shape}" for p in self.parameters]
        for caption, value in ("value " * bool(head), x.value), ("grad ", self.gradient):
            if value is not None and value.size <= _MOST_SHOWN and (x.time is None or not head):
                text = np.array2string(
                    np.asarray(value * 1.0), 200, formatter={"all": "{:.4g}".format}
                )
                lines.append(caption + " ".join(text.split()))
        return list(filter(None, lines))


def _name(x: Quantity, style: Text) -> str:
    if not x.name:
        return ""
    if x.name == Name(x.name.text) and not x.name.text.isidentifier():
        return style.word(x.name.text)  # which needs no quotes in a box
    is_first_state = x.users and x.users[0].time != x.time and not x.inputs
    return style.at(x.time, not is_first_state, 0).name(x.name)


def _titles(graph: Sequence[Quantity]) -> dict[Layer, str]:
    """Each layer's title, which has a number if others share it. A loop's calls are one layer."""
    last = {x.layer: x for x in graph if x.layer}
    kinds: dict[str, dict[Any, int]] = collections.defaultdict(dict)
    keys = {layer: layer if x.role is None else x.role for layer, x in last.items()}
    for layer, key in keys.items():
        kinds[layer.title].setdefault(key, len(kinds[layer.title]) + 1)
    return {
        layer: f"{layer.title} {kinds[layer.title][key]}"
        if len(kinds[layer.title]) > 1
        else layer.title
        for layer, key in keys.items()
    }


def _opened(titles: Mapping[Layer, str], expand: bool | str | Iterable[str]) -> set[Layer]:
    if isinstance(expand, bool):
        return set(titles) if expand else set()
    opened = set()
    for wanted in [expand] if isinstance(expand, str) else expand:
        found = {layer for layer, title in titles.items() if wanted in (title, layer.title)}
        if not found:
            known = ", ".join(dict.fromkeys(titles.values())) or "none"
            raise ValueError(f"no layer has the title {wanted!r}. This graph has: {known}")
        opened |= found
    return opened


def boxes_of(graph: Sequence[Quantity], gradients: Mapping[Node, Array], expand: Any) -> list[Box]:
    """The boxes, those of the inputs first."""
    titles = _titles(graph)
    opened = _opened(titles, expand)

    def home(x: Quantity) -> str:
        """The title of the closed layer that x is hidden in. It keeps its parameters and masks."""
        is_data = x.name and x.name.text in ("x", "y")
        private = x.is_parameter or (x.is_constant and not is_data)
        layers = {user.layer for user in x.users} if private else {x.layer}
        homes = {"" if layer is None or layer in opened else titles[layer] for layer in layers}
        return homes.pop() if len(homes) == 1 else ""

    boxes: dict[Any, Box] = {}
    box_of: dict[Quantity, Box] = {}
    for x in graph:
        title = home(x)
        if x.op == UNSHOWN and not (title or x.name):
            box_of[x] = box_of[x.inputs[0]]
            continue
        key = title or (x if x.role is None else (x.role, x.op))
        frame = titles[x.layer] if x.layer and not title else ""
        box = box_of[x] = boxes.setdefault(key, Box(x, title, frame))
        if title and x.is_parameter:
            box.parameters.append(x)
        elif title and x.op:
            box.shown, boxes[key] = x, boxes.pop(key)  # it comes after all its inputs
        for y in x.inputs:
            carried = bool(y.inputs) and None not in (x.time, y.time) and x.time != y.time
            if box_of[y] is not box or carried:
                box.sources[box_of[y]] = box.sources.get(box_of[y], True) and carried
    for box in boxes.values():
        x = box.shown
        kept = None if x.tensor is None or x.tensor._grad is None else x.tensor._grad.numpy()
        box.gradient = gradients.get(x.node, kept) if x.node else None
    return list(boxes.values())
