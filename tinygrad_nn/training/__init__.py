"""The training loop, ready made.

loop.py      `fit`, which ties the others together
examples.py  the data, as inputs and targets
sources.py   the same, whether from Tensors or from a DataLoader
checks.py    what is refused before training starts
epochs.py    one pass over the training data
measures.py  the loss, the accuracy and the user's metrics on other data
stopping.py  early stopping
"""

from .history import History
from .loop import fit
from .stopping import EarlyStopping

__all__ = ["EarlyStopping", "History", "fit"]
