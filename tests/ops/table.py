"""Every operation, with how to draw its inputs. `lib` is tinygrad_nn or torch.

In a shape, a letter is a size that Hypothesis draws, a digit is itself, and `*` is any leading
axes, which broadcast between the arguments.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    function: Callable
    shapes: str
    positive: bool = False
    empty: bool = True  # whether sizes may be 0


def method(name, shapes="*", *args, positive=False, empty=True, **options):
    return Case(
        lambda lib, x, *more: getattr(x, name)(*more, *args, **options), shapes, positive, empty
    )


def full(function, shapes, positive=False):
    return Case(function, shapes, positive, empty=False)


def written(x, index, value):
    y = x.clone()
    y[index] = value
    return y


def through_views(lib, x, v):
    y = x * 1
    row = y.T[0]
    row *= v
    y[-1].add_(1)
    return y * row[:, None]


def in_place(lib, x, y):
    z = x + 1
    z += y
    z *= 3
    z /= 2
    z -= x
    return z


def image(name, *args, **options):
    return full(lambda lib, x: getattr(lib.nn.functional, name)(x, *args, **options), "ab56")


def functional(name, shapes, *args, **options):
    return full(lambda lib, *xs: getattr(lib.nn.functional, name)(*xs, *args, **options), shapes)


def conv(shapes, **options):
    return full(lambda lib, *args: lib.nn.functional.conv2d(*args, **options), shapes)


def einsum(equation):
    terms = equation.split("->")[0].replace("...", "*")
    return Case(lambda lib, *xs: lib.einsum(equation, *xs), terms)


def labels(lib, x):
    return lib.arange(len(x)) % x.shape[1]


def definite(lib, x):
    """A positive definite matrix whose eigenvalues are well apart, even for large integers."""
    x = x.sin()
    return x @ x.mT + (lib.arange(x.shape[-1]) * 3 + 1).diag()


def spread(lib, x):
    """A matrix whose singular values are well apart, and far from 0."""
    return x.sin() + lib.eye(*x.shape[-2:]) * (lib.arange(x.shape[-1]) * 5 + 4)


def linalg(function, shapes="baa", prepare=spread):
    return full(lambda lib, x, *more: function(lib.linalg, prepare(lib, x), *more), shapes)


def joined(parts):
    """One tensor that depends on several results, but not on their signs."""
    return sum((part**2).cumsum(-1).sin().sum() for part in parts)


def diagonal_write(lib, x):
    y = x.clone()
    y.T.diagonal(1).mul_(3)
    return y.fill_diagonal_(2).t_()


SMOOTH = ["abs", "neg", "exp", "expm1", "sin", "cos", "tanh", "sigmoid", "erf", "relu", "square"]
STEPS = ["sign", "round", "floor", "ceil", "clone"]
POSITIVE = ["log", "log1p", "log2", "log10", "sqrt", "rsqrt", "reciprocal"]
CASES = {
    **{name: method(name) for name in ("atan", "asinh", "trunc", "frac", "deg2rad", "rad2deg")},
    "sinh and cosh": Case(lambda lib, x: x.sin().sinh() * x.cos().cosh(), "*"),
    "inverse functions": Case(
        lambda lib, x: (
            sum(f(x.sin() / 3 + 0.5) for f in (lib.asin, lib.acos, lib.atanh, lib.logit))
            + lib.acosh(x.sin() + 3)
        ),
        "*",
    ),
    **{name: method(name, "*,*", positive=True) for name in ("fmod", "hypot", "logaddexp")},
    "atan2": method("atan2", "*,*"),
    **{f"div {mode}": method("div", "*", 0.7, rounding_mode=mode) for mode in ("trunc", "floor")},
    "lerp": Case(lambda lib, x, y, w: x.sin().lerp(y.sin(), w.sin()).lerp(y.cos(), 0.8), "*,*,*"),
    "nan_to_num": Case(lambda lib, x: lib.where(x > 0, x.sin(), np.inf).nan_to_num(posinf=3), "*"),
    "logical_xor": Case(lambda lib, x: x * (x > 0).logical_xor(x > 1), "*"),
    "narrow": method("narrow", "a4", 1, -3, 2),
    **{f"diagonal {k}": method("diagonal", "abc", k, 2, 0) for k in (-1, 0, 2)},
    "write a diagonal": full(diagonal_write, "ab"),
    "diag_embed": method("diag_embed", "ab", 1, 0, 2),
    "unfold": method("unfold", "5a", 0, 3, 2),
    "unflatten and tile": full(lambda lib, x: x.unflatten(0, (2, -1)).swapaxes(0, 2).tile(2), "4a"),
    "tensor_split": Case(lambda lib, x: lib.cat(x.tensor_split(3)[::-1]), "5a"),
    "column_stack": full(lambda lib, x, y: lib.atleast_3d(lib.column_stack([x, y])), "a,ab"),
    "roll over axes": Case(lambda lib, x: x.roll((1, -2), (0, 1)).roll(1), "ab"),
    "take": full(lambda lib, x: x.take(lib.tensor([[0, -1, 0]])), "ab"),
    "masked_select": full(lambda lib, x: x.masked_select(x[0] > 0), "ab"),
    "scatter_add": full(
        lambda lib, x, v: x.scatter_add(1, lib.tensor([[1, 1], [0, 2]]), v), "33,22"
    ),
    "index_add": full(lambda lib, x, v: x.index_add(1, lib.tensor([1, 0, 1]), v, alpha=2), "a2,a3"),
    "index_fill": full(lambda lib, x: x.index_fill(0, lib.tensor([1]), 5), "3a"),
    "cumprod": method("cumprod", "a5", 1),
    "diff": method("diff", "4a", 2, 0),
    "median": method("median", "a4", empty=False),
    "median dim": full(lambda lib, x: x.median(1).values + x.median(1, keepdim=True)[0].T, "a4"),
    **{
        f"quantile {way}": full(
            lambda lib, x, way=way: x.sin().quantile(
                lib.tensor([0.1, 0.7], dtype=x.sin().dtype), 1, True, interpolation=way
            ),
            "a4",
        )
        for way in ("linear", "midpoint", "nearest")
    },
    "bucketize": full(lambda lib, x: x * lib.bucketize(x, lib.arange(3), right=True), "ab"),
    "searchsorted": full(lambda lib, x, y: y * lib.searchsorted(x.sort().values, y), "ab,ac"),
    "std_mean": full(lambda lib, x: lib.stack([*lib.std_mean(x, 1), *lib.var_mean(x, 1)]), "a3"),
    "cov": full(lambda lib, x: x.sin().cov() + x.sin().corrcoef(), "a5"),
    "mv": method("mv", "ab,b"),
    "addmm": method("addmm", "c,ab,bc", beta=2, alpha=3),
    "baddbmm": method("baddbmm", "c,dab,dbc"),
    "cross": method("cross", "a3,a3", dim=1),
    "kron": method("kron", "ab,cde"),
    "trace": method("trace", "ab", empty=False),
    "solve": linalg(lambda la, a, b: la.solve(a, b.sin()), "aa,dac"),
    "solve for vectors": linalg(lambda la, a, b: la.solve(a, b.sin()), "baa,ba"),
    "solve_triangular": linalg(
        lambda la, a, b: la.solve_triangular(a, b.sin(), upper=True), "aa,ab"
    ),
    "det": linalg(lambda la, a: la.det(a) / 100),
    "slogdet": linalg(lambda la, a: la.slogdet(-a).sign * la.slogdet(a).logabsdet + a.logdet()),
    "matrix_power": linalg(lambda la, a: la.matrix_power(a, -3) + la.matrix_power(a, 0)),
    "cholesky": linalg(lambda la, a: la.cholesky(a) + la.cholesky(a, upper=True), prepare=definite),
    "eigh": linalg(lambda la, a: joined(la.eigh(a)), prepare=definite),
    **{
        name + shape: linalg(function, shape)
        for shape in ("a32", "a23", "33")
        for name, function in {
            "svd ": lambda la, a: joined(la.svd(a / 4, full_matrices=False)),
            "qr ": lambda la, a: joined(la.qr(a / 4)),
            "pinv ": lambda la, a: la.pinv(a),
        }.items()
    },
    "lstsq": linalg(lambda la, a, b: la.lstsq(a, b.sin()).solution, "32,3a"),
    "spectral norms": linalg(lambda la, a: la.matrix_norm(a, 2) * la.matrix_norm(a, "nuc"), "abc"),
    **{name: method(name) for name in SMOOTH + STEPS},
    **{name: method(name, positive=True) for name in POSITIVE},
    **{name: method(name, "*,*") for name in ("add", "sub", "mul", "maximum", "minimum")},
    **{name: method(name, "*,*", positive=True) for name in ("div", "pow", "remainder")},
    **{f"pow {p}": method("pow", "*", p, positive=True) for p in (0, 1, 2, 3, 0.5, -1, 2.5)},
    **{
        name: method(name, "a*", empty=False)
        for name in ("sum", "mean", "prod", "max", "min", "norm")
    },
    **{
        f"{name} dim": method(name, "abc", -2)
        for name in ("sum", "prod", "cumsum", "softmax", "log_softmax")
    },
    **{
        f"{name} dims {keep}": method(name, "ab3", (0, -1), keepdim=keep, empty=False)
        for name in ("sum", "mean", "var", "std", "amax", "amin", "logsumexp")
        for keep in (False, True)
    },
    **{f"norm {p}": method("norm", "ab", p, 1, empty=False) for p in (1, 2, 3, np.inf)},
    "tan": Case(lambda lib, x: (x / 2).tan(), "*"),
    "floor_divide": Case(lambda lib, x, y: (x // y).detach() * x, "*,*", positive=True),
    "numbers": Case(lambda lib, x: 2**x + (1 - x) * 3 / 4 + 2 / (x + 5) - (-x), "*"),
    "clamp": method("clamp", "*", -0.5, 1.0),
    "clamp by tensors": Case(lambda lib, x, y: x.clamp(min=y) + x.clamp(max=y + 0.5), "*,*"),
    "where": Case(lambda lib, x, y: lib.where(x > y, x * x, y), "*,*"),
    "masked_fill": Case(lambda lib, x: x.masked_fill(x < 0, 2.0), "*"),
    "comparisons": Case(
        lambda lib, x, y: x * (((x <= y) & (x != 0)) | ~(y >= 1) ^ (x == y)), "*,*"
    ),
    "logic": Case(
        lambda lib, x: x * x.isnan().logical_or(x.isinf()).logical_not().logical_and(x.isfinite()),
        "*",
    ),
    "to": Case(lambda lib, x: x * (x > 0).to(x.dtype), "*"),
    "var biased": method("var", "a2", 1, unbiased=False, empty=False),
    "max dim": full(lambda lib, x: x.max(1).values * x.max(1).indices, "abc"),
    "min dim": full(lambda lib, x: x.min(-1, keepdim=True)[0], "ab"),
    "argmax": full(lambda lib, x: x.sum(0) * x.argmax(0) + x.argmin(), "ab"),
    "all and any": Case(lambda lib, x: x.sum(1) * (x > 0).all(1) + (x > 1).any(), "ab"),
    "topk": full(lambda lib, x: x.topk(2).values * x.topk(2, largest=False).indices, "a3"),
    "sort": Case(lambda lib, x: x.sort(0, descending=True).values, "ab"),
    "matrix norm": full(lambda lib, x: lib.linalg.norm(x) + lib.linalg.norm(x, 1), "ab"),
    **{
        f"matmul {s}": method("matmul", s)
        for s in ("ab,bc", "a,a", "ab,b", "a,ab", "*ab,*bc", "dab,b")
    },
    "mm": method("mm", "ab,bc"),
    "bmm": method("bmm", "dab,dbc"),
    "dot": method("dot", "a,a"),
    "outer": method("outer", "a,b"),
    "tensordot": Case(lambda lib, x, y: lib.tensordot(x, y, ([0, 2], [1, 0])), "abc,cad"),
    **{
        f"einsum {e}": einsum(e)
        for e in (
            "ab,cb",
            "aa->a",
            "aa",
            "abc->ca",
            "ab,ab->a",
            "ab,c->ca",
            "ab,cd,bc->da",
            "...a,...a->...",
        )
    },
    "reshape": Case(
        lambda lib, x: x.transpose(0, 2).reshape(x.shape[1], x.shape[0] * x.shape[2]), "abc"
    ),
    "view": full(lambda lib, x: x.view(-1, 2).view_as(x), "a2b"),
    "flatten": method("flatten", "abc", 1),
    "squeeze": method("squeeze", "a1b"),
    "unsqueeze": method("unsqueeze", "*", -1),
    "t": method("t", "ab"),
    "permute": method("permute", "abc", 2, 0, -2),
    "movedim": method("movedim", "abc", 0, -1),
    "mT": Case(lambda lib, x: x.mT, "*ab"),
    "expand": method("expand", "a1", 2, -1, 3),
    "repeat": method("repeat", "ab", 2, 1, 3),
    "flip": method("flip", "abc", (0, -1)),
    "tril": method("tril", "*ab", -1),
    "triu": method("triu", "*ab", 1),
    "diag of a matrix": full(lambda lib, x: x.diag(1), "ab"),
    "diag of a vector": method("diag", "a", -1),
    "cat": Case(lambda lib, x, y: lib.cat([x, y, x], -1), "ab,ac"),
    "stack": Case(lambda lib, x, y: lib.stack([x, y, x], 1), "ab,ab"),
    "split": Case(lambda lib, x: lib.cat(x.split(2, 1)[::-1], 1), "ab"),
    "chunk": full(lambda lib, x: x.chunk(2)[-1], "ab"),
    "unbind": full(lambda lib, x: sum(x.unbind(1)), "ab"),
    "meshgrid": Case(lambda lib, x, y: lib.stack(lib.meshgrid(x, y, indexing="xy")), "a,b"),
    "slices": Case(lambda lib, x: x[None, 1:, ..., ::2], "abc"),
    "integers": full(lambda lib, x: x[-1, :, 0], "abc"),
    "repeated positions": full(lambda lib, x: x[[0, -1, 0]], "ab"),
    "two index arrays": full(lambda lib, x: x[:, [[0], [-1]], [0, 0, -1]], "abc"),
    "index arrays apart": full(lambda lib, x: x[[0, 0], :, [-1, -1]], "abc"),
    "an integer and an array apart": full(lambda lib, x: x[0, :, [-1, 0]], "abc"),
    "write at an integer and an array": full(
        lambda lib, x, v: written(x, np.s_[0, :, [1, 0]], v), "ab2,b2"
    ),
    "scatter": full(lambda lib, x, v: x.scatter(1, x.argsort(1)[:, :2], v), "a3,a2"),
    "repeat_interleave": method("repeat_interleave", "ab", 2, 1),
    "roll": method("roll", "ab", 1, -1),
    "hstack and vstack": Case(lambda lib, x: lib.hstack([lib.vstack([x, x])] * 2), "ab"),
    "inverse": full(lambda lib, x: lib.linalg.inv(x @ x.mT + lib.eye(x.shape[-1])), "baa"),
    "cdist": full(lambda lib, x, y: lib.cdist(x, y), "ab,cb"),
    **{
        f"cdist {p}": Case(lambda lib, x, y, p=p: lib.cdist(x, y, p), "*ab,*cb", empty=p == 2)
        for p in (0, 0.5, 1, 2, 3, np.inf)
    },
    "mask": Case(lambda lib, x: x[x > 0], "ab"),
    "gather": full(lambda lib, x: x.gather(1, x.argsort(1)[:, :1].repeat(1, 3)), "ab"),
    "index_select": full(lambda lib, x: x.index_select(1, lib.tensor([0, 0])), "ab"),
    "write a slice": Case(lambda lib, x, v: written(x, np.s_[1:], v), "ab,b"),
    "write positions": full(lambda lib, x, v: written(x, [2, 0], v), "3b,2b"),
    "write a mask": Case(lambda lib, x, v: written(x, x > 0, v), "ab,"),
    "write through views": full(through_views, "ab,a"),
    "in place": Case(in_place, "ab,b"),
    **{
        name: Case(lambda lib, x, name=name: getattr(lib.nn.functional, name)(x), "*")
        for name in ("softplus", "gelu", "silu", "leaky_relu", "elu")
    },
    "gelu tanh": functional("gelu", "*", approximate="tanh"),
    "leaky_relu by an integer": functional("leaky_relu", "*", 3),
    "softplus by an integer": functional("softplus", "*", 3),
    "normalize": functional("normalize", "a3"),
    "layer_norm": functional("layer_norm", "a3", (3,)),
    "batch_norm": functional("batch_norm", "4a", None, None, training=True),
    **{
        f"{name} {reduction}": functional(name, "ab,ab", reduction=reduction)
        for name in ("mse_loss", "l1_loss", "smooth_l1_loss", "binary_cross_entropy_with_logits")
        for reduction in ("sum", "none")
    },
    **{
        f"{name} of no dims": method(name, "a3", dim=(), empty=False)
        for name in ("sum", "mean", "amax", "amin", "norm")
    },
    "pad": Case(lambda lib, x: lib.nn.functional.pad(x, (1, 2, 0, 1), value=3.0), "ab"),
    "pad crops": image("pad", (-1, 2, 1, -2)),
    **{
        f"pad {mode}": image("pad", (1, 2, 2, 0), mode)
        for mode in ("reflect", "replicate", "circular")
    },
    "max_pool2d": image("max_pool2d", 2),
    "max_pool2d overlapping": image("max_pool2d", 3, 2, 1, ceil_mode=True),
    "max_pool2d dilated": image("max_pool2d", 2, 1, 0, 2),
    "avg_pool2d": image("avg_pool2d", 3, 2, 1, ceil_mode=True),
    "avg_pool2d inside": image("avg_pool2d", (2, 3), padding=1, count_include_pad=False),
    "adaptive_avg_pool2d": image("adaptive_avg_pool2d", (3, 4)),
    "conv2d": conv("ab45,cb23,c"),
    "conv2d strided": conv("ab55,cb22", stride=(2, 1), padding=(1, 2), dilation=2),
    "conv2d grouped": conv("a444,6233,6", groups=2, padding="same"),
    "mse_loss": full(lambda lib, x, y: lib.nn.functional.mse_loss(x, y), "ab,ab"),
    "nll_loss": full(lambda lib, x: lib.nn.functional.nll_loss(x, lib.tensor([2, 0, -100])), "34"),
    "linear": Case(lambda lib, *args: lib.nn.functional.linear(*args), "*a,ba,b"),
    "embedding": full(
        lambda lib, w: lib.nn.functional.embedding(lib.tensor([[0, 2], [0, 1]]), w), "3a"
    ),
    "cross_entropy": full(lambda lib, x: lib.nn.functional.cross_entropy(x, labels(lib, x)), "ab"),
    "binary_cross_entropy": full(
        lambda lib, x, y: lib.nn.functional.binary_cross_entropy(x.sigmoid(), y.sigmoid()), "ab,ab"
    ),
}

# These run on ndarrays too, and NumPy is the judge of their values.
NUMPY_CASES = {
    "ufuncs": Case(lambda x, y: np.maximum(np.exp(x), y) * np.square(y) - np.abs(x) ** 3, "*,*"),
    "rarer ufuncs": Case(lambda x, y: np.arctan2(np.arcsinh(x), np.hypot(x, y)), "*,*"),
    "order": full(lambda x: np.sort(x, 0) * np.median(x, 0) + np.percentile(x, 30), "4a"),
    "cumprod and diff": Case(lambda x: np.diff(np.cumprod(x)), "a2"),
    "picking": full(lambda x: np.take(np.roll(np.repeat(x, 2, 0), 1, (0, 1)), [0, -1], 1), "ab"),
    "joining": full(
        lambda x: np.column_stack([np.vstack([x, x]), np.hstack([x[0, 0], x[0, 1]])]), "12"
    ),
    "diagonal and kron": full(lambda x: np.kron(np.diagonal(x, 1), np.atleast_2d(x[0])), "a3"),
    "cross and cov": full(lambda x, y: np.cov(np.cross(np.sin(x), np.sin(y))), "a3,3"),
    "solve": full(lambda a, b: np.linalg.solve(np.sin(a) + 4 * np.eye(3), np.sin(b)), "b33,3"),
    "decompositions": full(lambda a: np.linalg.svd(np.sin(a)).S * np.linalg.det(np.sin(a)), "33"),
    "logaddexp": Case(np.logaddexp, "*,*"),
    "sum": Case(lambda x: np.sum(x, axis=(0, 2), keepdims=True), "abc"),
    **{
        f.__name__: full(lambda x, f=f: f(x, axis=1) + f(x), "a3")
        for f in (np.mean, np.var, np.std, np.prod, np.max, np.min)
    },
    **{
        f"{f.__name__} of no axes": Case(lambda x, f=f: f(x, axis=()) + x, "*")
        for f in (np.sum, np.mean, np.var, np.prod, np.max, np.min)
    },
    "var ddof": full(lambda x: np.var(x, 0, ddof=1), "3a"),
    "cumsum": Case(lambda x: np.cumsum(x) + np.ravel(np.cumsum(x, 1)), "ab"),
    **{f"dot {shapes}": Case(np.dot, shapes) for shapes in ("a,a", "ab,b", "cab,dbe", ",a")},
    "matmul": Case(np.matmul, "*ab,*bc"),
    "outer": Case(np.outer, "ab,c"),
    "tensordot": Case(np.tensordot, "abc,bcd"),
    "einsum": Case(lambda x, y: np.einsum("ij,kj", x, y), "ab,cb"),
    "trace": Case(lambda x: np.trace(x, 1, 2, 0), "abc"),
    "diag": Case(lambda x: np.diag(np.diag(x, -1)), "ab"),
    "reshape": full(lambda x: np.reshape(np.transpose(x), (-1, 1)), "abc"),
    "axes": Case(
        lambda x: np.moveaxis(np.swapaxes(np.transpose(x, (1, 2, 0)), 0, 1), 0, -1), "abc"
    ),
    "squeeze": Case(lambda x: np.squeeze(np.expand_dims(x, (0, -1)), 0), "ab"),
    "broadcast_to": Case(lambda x: np.broadcast_to(x, (2, *x.shape)), "*"),
    "concatenate": Case(
        lambda x, y: np.concatenate([np.concatenate([x, y], 1), x], axis=None), "ab,ac"
    ),
    "stack": Case(lambda x, y: np.stack([x, y], axis=-1), "ab,ab"),
    "split": Case(lambda x: np.split(x, 2)[1] * np.split(x, [1, 3])[1], "4a"),
    "tile": Case(lambda x: np.tile(x, 2), "ab"),
    "flip": Case(lambda x: np.flip(x) + np.flip(x, 1), "ab"),
    "pad": full(lambda x: np.pad(np.pad(x, ((1, 0), (2, 1)), constant_values=2), 1, "edge"), "ab"),
    "where": Case(lambda x, y: np.where(x > 0, x, y), "*,*"),
    "clip": Case(lambda x: np.clip(x, -1, None), "*"),
    "take_along_axis": full(lambda x: np.take_along_axis(x, np.array([[0, -1, 0]]), 1), "ab"),
    "norm": full(lambda x: np.linalg.norm(x, axis=1) * np.linalg.norm(x, np.inf), "ab"),
}
ALL = CASES | {
    f"np.{name}": case._replace(function=lambda lib, *xs, f=case.function: f(*xs))
    for name, case in NUMPY_CASES.items()
}
