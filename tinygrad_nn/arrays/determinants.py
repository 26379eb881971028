"""The derivative of a determinant, which NumPy lacks."""

import numpy as np

from .dispatch import Array, dispatching


@dispatching
def cofactors(a: Array) -> Array:
    """det(a) times the transposed inverse, from the SVD, so that `a` may be singular."""
    u, s, vh = np.linalg.svd(np.nan_to_num(a))
    others = np.prod(np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]), axis=-1)
    sign = np.sign(np.linalg.det(u @ vh))[..., None, None]
    return np.where(np.isfinite(a), sign * u * others[..., None, :] @ vh, np.nan)
