"""What the derivatives of linear algebra need, and NumPy lacks."""

import numpy as np

from .dispatch import Array, dispatching


@dispatching
def cofactors(a: Array) -> Array:
    """det(a) times the transposed inverse, from the SVD, so that `a` may be singular."""
    u, s, vh = np.linalg.svd(np.nan_to_num(a))
    others = np.prod(np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]), axis=-1)
    sign = np.sign(np.linalg.det(u @ vh))[..., None, None]
    return np.where(np.isfinite(a), sign * u * others[..., None, :] @ vh, np.nan)


@dispatching
def solution(a: Array, b: Array) -> Array:
    """`np.linalg.solve` for matrices b, but NaN where `a` is singular: a rule must not raise."""
    singular = (np.linalg.slogdet(a)[0] == 0)[..., None, None]
    regular = np.where(singular, np.eye(a.shape[-1], dtype=a.dtype), a)
    return np.where(singular, np.nan, np.linalg.solve(regular, b))
