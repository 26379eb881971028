"""Convolution and its two gradients. The gradients of each of the three are the other two."""

from .. import arrays
from ..arrays import Array, Sliding
from ..autograd.primitive import primitive


def _for_images(x: Array, g: Array, filters: Array, sliding: Sliding) -> Array:
    return arrays.convolve_back(g, filters, sliding=sliding, size=tuple(x.shape[2:]))


convolve = primitive(
    lambda g, out, x, filters, sliding: _for_images(x, g, filters, sliding),
    lambda g, out, x, filters, sliding: arrays.correlate(x, g, sliding=sliding),
    heavy=True,
)(arrays.convolve)

convolve_back = primitive(
    lambda g, out, y, filters, sliding, size: arrays.convolve(g, filters, sliding=sliding),
    lambda g, out, y, filters, sliding, size: arrays.correlate(g, y, sliding=sliding),
    heavy=True,
)(arrays.convolve_back)

correlate = primitive(
    lambda g, out, x, y, sliding: _for_images(x, y, g, sliding),
    lambda g, out, x, y, sliding: arrays.convolve(x, g, sliding=sliding),
    heavy=True,
)(arrays.correlate)
