"""Helpers for training, under PyTorch's names."""

from . import rnn as rnn
from .clipping import clip_grad_norm_ as clip_grad_norm_
