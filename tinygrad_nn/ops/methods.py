"""Lists Tensor's methods and operators. To make a function a method, add one line here.

The core cannot import the operations, so at run time the members of `Methods` are copied onto
Tensor. Editors and type checkers are told that Tensor inherits them.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..autograd.backward import backward
from ..autograd.tensor import Tensor
from . import (
    arranging,
    conversions,
    creation,
    elementwise,
    formulas,
    gradients,
    indexing,
    inplace,
    matrices,
    numpy_protocol,
    operators,
    printing,
    products,
    random,
    reductions,
    shapes,
    statistics,
    views,
)
from .inplace import in_place
from .naming import alias
from .operators import arithmetic, comparison

if TYPE_CHECKING:  # the members that only PyTorch's scripts ask for
    from ..compat.tensors import TensorExtras
else:
    TensorExtras = object


class Methods(TensorExtras):
    """Each member is a function whose first argument is the tensor, or a property."""

    # Gradients
    backward = backward
    detach_ = gradients.detach_
    register_hook = gradients.register_hook
    requires_grad_ = gradients.requires_grad_
    retain_grad = gradients.retain_grad
    _clear_grad = gradients.clear_grad

    @property
    def data(self: Any) -> Tensor:
        """The same values, outside the graph. Assign a tensor to share that one's values."""
        return Tensor.detach(self)

    @data.setter
    def data(self: Any, new: Any) -> None:
        views.set_data(self, new)

    # Functions of each element
    abs = elementwise.abs
    add = elementwise.add
    ceil = elementwise.ceil
    clamp = elementwise.clamp
    clip = elementwise.clip
    clone = elementwise.clone
    cos = elementwise.cos
    div = formulas.div
    eq = elementwise.eq
    erf = elementwise.erf
    exp = elementwise.exp
    expm1 = elementwise.expm1
    floor = elementwise.floor
    floor_divide = elementwise.floor_divide
    ge = elementwise.ge
    gt = elementwise.gt
    isfinite = elementwise.isfinite
    isinf = elementwise.isinf
    isnan = elementwise.isnan
    le = elementwise.le
    log = elementwise.log
    log10 = elementwise.log10
    log1p = elementwise.log1p
    log2 = elementwise.log2
    logical_and = elementwise.logical_and
    logical_not = elementwise.logical_not
    logical_or = elementwise.logical_or
    lt = elementwise.lt
    masked_fill = elementwise.masked_fill
    maximum = elementwise.maximum
    minimum = elementwise.minimum
    mul = elementwise.mul
    ne = elementwise.ne
    neg = elementwise.neg
    pow = elementwise.pow
    reciprocal = elementwise.reciprocal
    relu = elementwise.relu
    remainder = elementwise.remainder
    round = elementwise.round
    rsqrt = elementwise.rsqrt
    sigmoid = elementwise.sigmoid
    sign = elementwise.sign
    sin = elementwise.sin
    sqrt = elementwise.sqrt
    square = elementwise.square
    sub = elementwise.sub
    tan = elementwise.tan
    tanh = elementwise.tanh
    where = alias(elementwise.kept_where, "where")
    acos = formulas.acos
    acosh = formulas.acosh
    addcdiv = formulas.addcdiv
    addcmul = formulas.addcmul
    arccos = formulas.arccos
    arccosh = formulas.arccosh
    arcsin = formulas.arcsin
    arcsinh = formulas.arcsinh
    arctan = formulas.arctan
    arctan2 = formulas.arctan2
    arctanh = formulas.arctanh
    asin = formulas.asin
    asinh = formulas.asinh
    atan = formulas.atan
    atan2 = formulas.atan2
    atanh = formulas.atanh
    clamp_max = formulas.clamp_max
    clamp_min = formulas.clamp_min
    cosh = formulas.cosh
    deg2rad = formulas.deg2rad
    divide = formulas.divide
    fmod = formulas.fmod
    frac = formulas.frac
    hypot = formulas.hypot
    lerp = formulas.lerp
    logaddexp = formulas.logaddexp
    logical_xor = formulas.logical_xor
    logit = formulas.logit
    multiply = formulas.multiply
    nan_to_num = formulas.nan_to_num
    rad2deg = formulas.rad2deg
    sinh = formulas.sinh
    subtract = formulas.subtract
    true_divide = formulas.true_divide
    trunc = formulas.trunc

    # Reductions
    all = reductions.all
    amax = reductions.amax
    amin = reductions.amin
    any = reductions.any
    argmax = reductions.argmax
    argmin = reductions.argmin
    argsort = reductions.argsort
    cumsum = reductions.cumsum
    log_softmax = reductions.log_softmax
    logsumexp = reductions.logsumexp
    max = reductions.max
    mean = reductions.mean
    min = reductions.min
    norm = reductions.norm
    prod = reductions.prod
    softmax = reductions.softmax
    sort = reductions.sort
    std = reductions.std
    sum = reductions.sum
    topk = reductions.topk
    var = reductions.var
    corrcoef = statistics.corrcoef
    count_nonzero = statistics.count_nonzero
    cov = statistics.cov
    cumprod = statistics.cumprod
    diff = statistics.diff
    histc = statistics.histc
    histogram = statistics.histogram
    median = statistics.median
    nanmean = statistics.nanmean
    nansum = statistics.nansum
    quantile = statistics.quantile
    unique = statistics.unique

    # Products
    bmm = products.bmm
    dot = products.dot
    inverse = products.inverse
    matmul = products.matmul
    mm = products.mm
    outer = products.outer
    addmm = products.addmm
    baddbmm = products.baddbmm
    cross = products.cross
    kron = products.kron
    mv = products.mv
    trace = products.trace
    det = matrices.det
    logdet = matrices.logdet
    matrix_power = matrices.matrix_power
    pinverse = matrices.pinverse
    slogdet = matrices.slogdet

    # Shapes
    broadcast_to = shapes.broadcast_to
    chunk = shapes.chunk
    contiguous = shapes.contiguous
    dim = shapes.dim
    expand = shapes.expand
    expand_as = shapes.expand_as
    flatten = shapes.flatten
    movedim = shapes.movedim
    permute = shapes.permute
    repeat = shapes.repeat
    reshape = shapes.reshape
    reshape_as = shapes.reshape_as
    size = shapes.size
    split = shapes.split
    squeeze = shapes.squeeze
    t = shapes.t
    transpose = shapes.transpose
    unbind = shapes.unbind
    unsqueeze = shapes.unsqueeze
    view = shapes.view
    view_as = shapes.view_as
    is_contiguous = views.is_contiguous
    numel = creation.numel
    nelement = alias(creation.numel, "nelement")

    @property
    def T(self: Any) -> Tensor:
        """A view with the axes in reverse order: for a matrix, its transpose."""
        return shapes.permute(self, *reversed(range(self.ndim)))

    @property
    def mT(self: Any) -> Tensor:
        """A view in which each matrix of a batch is transposed."""
        return shapes.transpose(self, -2, -1)

    # Parts
    diag = indexing.diag
    flip = indexing.flip
    gather = indexing.gather
    index_select = indexing.index_select
    repeat_interleave = indexing.repeat_interleave
    roll = indexing.roll
    scatter = indexing.scatter
    tril = indexing.tril
    triu = indexing.triu
    multinomial = random.multinomial
    argwhere = arranging.argwhere
    diag_embed = arranging.diag_embed
    diagonal = arranging.diagonal
    index_add = arranging.index_add
    index_fill = arranging.index_fill
    masked_select = arranging.masked_select
    moveaxis = arranging.moveaxis
    narrow = arranging.narrow
    ravel = arranging.ravel
    scatter_add = arranging.scatter_add
    select = arranging.select
    swapaxes = arranging.swapaxes
    take = arranging.take
    take_along_dim = arranging.take_along_dim
    tensor_split = arranging.tensor_split
    tile = arranging.tile
    unflatten = arranging.unflatten
    nonzero = arranging.nonzero
    unfold = arranging.unfold

    # Comparing whole tensors, and making others like this one
    allclose = creation.allclose
    equal = creation.equal
    isclose = creation.isclose
    new_full = creation.new_full
    new_ones = creation.new_ones
    new_tensor = creation.new_tensor
    new_zeros = creation.new_zeros

    # Dtypes and devices
    astype = elementwise.astype
    cpu = creation.cpu
    is_floating_point = creation.is_floating_point
    to = creation.to
    type_as = creation.type_as
    device = creation.CPU
    bool = creation.converter("bool", np.bool_)
    double = creation.converter("double", np.float64)
    float = creation.converter("float", np.float32)
    int = creation.converter("int", np.int32)
    long = creation.converter("long", np.int64)

    # In place
    bernoulli_ = inplace.bernoulli_
    exponential_ = inplace.exponential_
    fill_diagonal_ = inplace.fill_diagonal_
    random_ = inplace.random_
    t_ = inplace.t_
    transpose_ = inplace.transpose_
    copy_ = inplace.copy_
    fill_ = inplace.fill_
    normal_ = inplace.normal_
    squeeze_ = inplace.squeeze_
    uniform_ = inplace.uniform_
    unsqueeze_ = inplace.unsqueeze_
    zero_ = inplace.zero_
    add_ = in_place(elementwise.add)
    clamp_ = in_place(elementwise.clamp)
    clip_ = in_place(elementwise.clip)
    div_ = in_place(formulas.div)
    masked_fill_ = in_place(elementwise.masked_fill)
    mul_ = in_place(elementwise.mul)
    pow_ = in_place(elementwise.pow)
    relu_ = in_place(elementwise.relu)
    sqrt_ = in_place(elementwise.sqrt)
    sub_ = in_place(elementwise.sub)
    abs_ = in_place(elementwise.abs)
    ceil_ = in_place(elementwise.ceil)
    cos_ = in_place(elementwise.cos)
    exp_ = in_place(elementwise.exp)
    floor_ = in_place(elementwise.floor)
    log_ = in_place(elementwise.log)
    neg_ = in_place(elementwise.neg)
    reciprocal_ = in_place(elementwise.reciprocal)
    round_ = inplace.round_
    rsqrt_ = in_place(elementwise.rsqrt)
    sigmoid_ = in_place(elementwise.sigmoid)
    sign_ = in_place(elementwise.sign)
    sin_ = in_place(elementwise.sin)
    square_ = in_place(elementwise.square)
    tanh_ = in_place(elementwise.tanh)
    addcdiv_ = in_place(formulas.addcdiv)
    addcmul_ = in_place(formulas.addcmul)
    clamp_max_ = in_place(formulas.clamp_max)
    clamp_min_ = in_place(formulas.clamp_min)
    lerp_ = in_place(formulas.lerp)
    nan_to_num_ = in_place(formulas.nan_to_num)
    scatter_ = in_place(indexing.scatter)
    tril_ = in_place(indexing.tril)
    triu_ = in_place(indexing.triu)
    index_add_ = in_place(arranging.index_add)
    index_fill_ = in_place(arranging.index_fill)
    scatter_add_ = in_place(arranging.scatter_add)
    addmm_ = in_place(products.addmm)

    # Operators
    __add__, __radd__, __iadd__ = arithmetic(elementwise.plus)
    __sub__, __rsub__, __isub__ = arithmetic(elementwise.minus)
    __mul__, __rmul__, __imul__ = arithmetic(elementwise.mul)
    __truediv__, __rtruediv__, __itruediv__ = arithmetic(elementwise.div)
    __floordiv__, __rfloordiv__, __ifloordiv__ = arithmetic(elementwise.floor_divide)
    __mod__, __rmod__, __imod__ = arithmetic(elementwise.remainder)
    __pow__, __rpow__, __ipow__ = arithmetic(elementwise.pow)
    __and__, __rand__, __iand__ = arithmetic(elementwise.bitwise_and)
    __or__, __ror__, __ior__ = arithmetic(elementwise.bitwise_or)
    __xor__, __rxor__, __ixor__ = arithmetic(elementwise.bitwise_xor)
    __matmul__, __rmatmul__, __imatmul__ = arithmetic(products.matmul)
    __eq__ = comparison(elementwise.eq)  # type: ignore[assignment]
    __ne__ = comparison(elementwise.ne)  # type: ignore[assignment]
    __lt__ = comparison(elementwise.lt)
    __le__ = comparison(elementwise.le)
    __gt__ = comparison(elementwise.gt)
    __ge__ = comparison(elementwise.ge)
    __hash__ = object.__hash__  # by identity, although == compares elements
    __neg__ = elementwise.neg
    __abs__ = elementwise.abs
    __invert__ = elementwise.invert
    __pos__ = operators.positive
    __contains__ = operators.contains
    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    # Conversions to Python and NumPy
    item = conversions.item
    numpy = conversions.numpy
    tolist = conversions.tolist
    __bool__ = conversions.to_bool
    __float__ = conversions.to_float
    __int__ = conversions.to_int
    __index__ = conversions.to_index
    __len__ = conversions.length
    __iter__ = conversions.rows
    __format__ = conversions.formatted
    __repr__ = printing.to_text
    __getstate__ = conversions.get_state
    __setstate__ = conversions.set_state
    __array__ = conversions.to_array
    _warn_of_lost_gradient = conversions.warn_of_lost_gradient
    __array_function__ = numpy_protocol.array_function
    __array_ufunc__ = numpy_protocol.array_ufunc


for _name in vars(Methods).keys() - vars(Tensor).keys():  # all but `__doc__` and the like
    setattr(Tensor, _name, vars(Methods)[_name])
