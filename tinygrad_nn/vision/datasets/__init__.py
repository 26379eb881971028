"""Datasets of labelled images, with torchvision's arguments and folders."""

from .base import FakeData, VisionDataset
from .cifar import CIFAR10
from .folder import DatasetFolder, ImageFolder
from .mnist import MNIST, FashionMNIST

__all__ = [
    "CIFAR10", "MNIST", "DatasetFolder", "FakeData", "FashionMNIST", "ImageFolder", "VisionDataset",
]  # fmt: skip
