"""Utilities, under PyTorch's names."""

from . import data as data
