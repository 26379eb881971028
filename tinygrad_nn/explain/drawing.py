"""`draw`: the computation graph as a picture."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.backward import backpropagate
from ..autograd.graph import Node, ancestry
from ..autograd.modes import mode, no_grad
from ..autograd.tensor import Tensor
from ..nn.module import Module
from .naming import Names, callers_variables, name_all
from .notation import Text, printable
from .quantities import Quantity, quantities, root_of_graph

MOST_DRAWN = 150  # operations and inputs
_MOST_SHOWN = 6  # numbers in a value
_OPS = {"contract": "product", "fixed_power": "power", "negative_log_likelihood": "NLL"}
_INSTALL = (
    "A picture needs Graphviz's `dot` program. Install it with `apt install graphviz`, `brew "
    "install graphviz`, `winget install graphviz` or `conda install graphviz`."
)


def draw(loss: Tensor, path: str | os.PathLike[str] | None = None, names: Names = None) -> Any:
    """The graph behind a tensor, as a `graphviz.Digraph`, which a notebook shows as SVG.

    With a `path` it is also written, in the format that the suffix names. All but .dot and .gv need
    Graphviz's `dot` program, without which a notebook shows text. `names` is as for `explain`.
    """
    try:
        import graphviz
    except ImportError:
        raise ImportError("draw needs graphviz: install the 'viz' extra") from None

    if isinstance(path, Mapping | Module):
        raise TypeError("the second argument of draw is a file: pass the names as names=")
    nodes, whole = _latest(root_of_graph(loss, "draw()"))
    graph = quantities(loss, nodes)
    name_all(graph, names, callers_variables())
    gradients = _gradients(graph) if whole else {}
    picture = graphviz.Digraph(
        graph_attr={"rankdir": "TB", "ranksep": "0.3", "nodesep": "0.3"},
        node_attr={
            "shape": "box",
            "style": "rounded,filled",
            "fontname": "Helvetica",
            "fontsize": "11",
        },
    )
    number = {x: str(i) for i, x in enumerate(graph)}
    for x in graph:
        label = _label(x, gradients, Text())
        lines = [graphviz.escape(line).replace("&", "&amp;") for line in label]
        colour = "#cfe3f7" if x.is_leaf else "#ffffff" if x.node else "#eeeeee"
        picture.node(number[x], graphviz.nohtml(r"\n".join(lines)), fillcolor=colour)
        picture.edges((number[source], number[x]) for source in x.inputs)
    note = ""
    if not whole:
        note = f"cut short: only the last {sum(bool(x.inputs) for x in graph)} operations are shown"
        picture.attr(label=note, labelloc="t", fontname="Helvetica")
    text = printable(lambda style: _listing(graph, gradients, style))
    picture._repr_svg_ = functools.partial(_svg, picture)
    picture._repr_mimebundle_ = functools.partial(_shown, picture, f"{text}\n{note}")
    if path is not None:
        kind = Path(path).suffix[1:].lower()
        if kind not in graphviz.FORMATS:
            raise ValueError(
                f"cannot tell the format of {path}: end it in .svg, .png, .pdf or .dot"
            )
        try:
            data = picture.source.encode() if kind in ("dot", "gv") else picture.pipe(format=kind)
        except graphviz.ExecutableNotFound:
            raise RuntimeError(f"cannot write {path}. {_INSTALL} A .dot file needs none.") from None
        Path(path).write_bytes(data)
    return picture


def _svg(picture: Any) -> str | None:
    import graphviz

    try:
        return str(picture.pipe(format="svg", encoding="utf-8"))
    except graphviz.ExecutableNotFound:
        return None


def _shown(picture: Any, text: str, *args: Any, **options: Any) -> dict[str, str]:
    """What a notebook shows. It passes the formats that it wants, and filters them itself."""
    svg = _svg(picture)
    return {"image/svg+xml": svg} if svg else {"text/plain": f"{text}\n{_INSTALL}"}


def _listing(graph: Sequence[Quantity], gradients: dict[Node, Array], style: Text) -> str:
    """A numbered line for each box of the picture, with the numbers of its inputs."""
    number, lines = {x: f"#{i}" for i, x in enumerate(graph, 1)}, []
    for x in graph:
        sources = ["from " + " ".join(number[source] for source in x.inputs)] if x.inputs else []
        lines.append(f"{number[x]} " + ", ".join(_label(x, gradients, style) + sources))
    return "\n".join(lines)


def _latest(root: Node) -> tuple[list[Node], bool]:
    """The youngest nodes behind the root, oldest first, and whether that is all of them."""
    made, nodes, size = [node for node in ancestry([root]) if node.op or node is root], [], 0
    while made and size < MOST_DRAWN:
        nodes.append(made.pop())
        size += len(nodes[-1].parents)
    return nodes[::-1], not made


def _gradients(graph: Sequence[Quantity]) -> dict[Node, Array]:
    """Every quantity's gradient, if the values are still there to compute it from."""
    found: dict[Node, Array] = {}
    root = graph[-1]
    if root.node and all(x.value is not None for x in graph) and root.value.size == 1:
        nodes = {x.node for x in graph if x.node}
        with no_grad():
            backpropagate(
                [(root.node, np.ones_like(root.value))],
                lambda node: [mode.executor.read(value) for value in node.values],
                found.setdefault,
                nodes,
            )
    return found


def _label(x: Quantity, gradients: dict[Node, Array], style: Text) -> list[str]:
    name = x.name and (
        style.name(x.name) if x.name.text.isidentifier() else style.word(x.name.text)
    )
    title = " = ".join(filter(None, [name, style.word(_OPS.get(x.op, x.op))]))
    lines = [title, f"shape {x.shape}" if x.shape else ""]
    kept = x.tensor._grad if x.tensor is not None else None
    gradient = gradients.get(x.node, None if kept is None else kept.numpy()) if x.node else None
    for caption, value in (("value " * bool(title), x.value), ("grad ", gradient)):
        if value is not None and value.size <= _MOST_SHOWN:
            text = np.array2string(np.asarray(value * 1.0), 200, formatter={"all": "{:.4g}".format})
            lines.append(caption + " ".join(text.split()))
    return list(filter(None, lines))
