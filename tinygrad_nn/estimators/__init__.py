"""Networks as scikit-learn estimators. They need the extra `sklearn`."""

try:
    from .classifier import Classifier
    from .cluster import on_cluster
    from .regressor import Regressor
except ImportError as error:
    raise ImportError(
        "tn.estimators needs scikit-learn 1.6 or later: install the 'sklearn' extra"
    ) from error

__all__ = ["Classifier", "Regressor", "on_cluster"]
