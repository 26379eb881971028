"""`draw`: the computation graph as a picture."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..autograd.backward import backpropagate
from ..autograd.graph import Node, ancestry
from ..autograd.modes import mode, no_grad
from ..autograd.tensor import Tensor
from ..nn.module import Module
from .boxes import Box, boxes_of
from .naming import Names, callers_variables, name_all
from .notation import Text
from .quantities import Quantity, quantities, root_of_graph
from .rewriting import rewritten
from .styles import printable

MOST_DRAWN = 150  # boxes
_MOST_READ = 3000  # nodes
_INSTALL = (
    "A picture needs Graphviz's `dot` program. Install it with `apt install graphviz`, `brew "
    "install graphviz`, `winget install graphviz` or `conda install graphviz`."
)


def draw(
    loss: Tensor,
    path: str | os.PathLike[str] | None = None,
    names: Names = None,
    *,
    expand: bool | str | Iterable[str] = False,
) -> Any:
    """The graph behind a tensor, as a `graphviz.Digraph`, which a notebook shows as SVG.

    Each layer is one box. `expand` opens them all, or those with some titles, such as "LSTM" or
    "attention 2". With a `path` the picture is also written, in the format that the suffix names.
    All but .dot and .gv need Graphviz's `dot` program, without which a notebook shows text.
    `names` is as for `explain`.
    """
    try:
        import graphviz
    except ImportError:
        raise ImportError("draw needs graphviz: install the 'viz' extra") from None

    if isinstance(path, Mapping | Module):
        raise TypeError("the second argument of draw is a file: pass the names as names=")
    nodes = ancestry([root_of_graph(loss, "draw()")])
    whole = quantities(loss, nodes[-_MOST_READ:])
    gradients = _gradients(whole) if len(nodes) <= _MOST_READ else {}
    graph = rewritten(whole)
    name_all(graph, names, callers_variables())
    boxes = boxes_of(graph, gradients, expand)
    cut = len(nodes) > _MOST_READ or len(boxes) > MOST_DRAWN
    boxes = boxes[-MOST_DRAWN:]
    note = f"cut short: only the last {len(boxes)} boxes are shown" if cut else ""
    picture = _picture(boxes, note)
    text = printable(lambda style: _listing(boxes, style))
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


def _picture(boxes: Sequence[Box], note: str) -> Any:
    import graphviz

    font = {"fontname": "Helvetica", "fontsize": "11"}
    picture = graphviz.Digraph(
        graph_attr={"ranksep": "0.3", "nodesep": "0.3", "label": note, "labelloc": "t", **font},
        node_attr={"shape": "box", "style": "rounded,filled", **font},
        edge_attr=font,
    )
    number, frames = {box: str(i) for i, box in enumerate(boxes)}, dict[str, Any]()
    for box in boxes:
        if box.frame and box.frame not in frames:
            style = {"label": box.frame, "labeljust": "l", "style": "rounded", "color": "#c9a227"}
            frames[box.frame] = graphviz.Digraph(f"cluster{len(frames)}", graph_attr=style)
        lines = [graphviz.escape(line).replace("&", "&amp;") for line in box.lines(Text())]
        label = graphviz.nohtml(r"\n".join(lines))
        frames.get(box.frame, picture).node(number[box], label, fillcolor=box.colour)
        for source, carried in box.sources.items():
            back = {"label": " next step", "style": "dashed", "constraint": "false"}
            if source in number:
                picture.edge(number[source], number[box], **(back if carried else {}))
    for frame in frames.values():
        picture.subgraph(frame)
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


def _listing(boxes: Sequence[Box], style: Text) -> str:
    """A numbered line for each box of the picture, with the numbers of its inputs."""
    number, lines = {box: f"#{i}" for i, box in enumerate(boxes, 1)}, []
    for box in boxes:
        sources = " ".join(number[source] for source in box.sources if source in number)
        lines.append(
            f"{number[box]} " + ", ".join(box.lines(style) + [f"from {sources}"] * bool(sources))
        )
    return "\n".join(lines)
