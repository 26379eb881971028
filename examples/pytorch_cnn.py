"""A script for PyTorch: one epoch of a convolutional network on MNIST.

Run it here, as it is, with `python -m tinygrad_nn pytorch_cnn.py [FOLDER]`.
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

folder = sys.argv[1] if sys.argv[1:] else "data"
prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.1307,), (0.3081,))])
train = datasets.MNIST(folder, train=True, transform=prepare, download=True)
test = datasets.MNIST(folder, train=False, transform=prepare)

torch.manual_seed(0)
model = nn.Sequential(
    *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Dropout(0.25), nn.Flatten(), nn.Linear(9216, 128), nn.ReLU()),
    *(nn.Dropout(0.5), nn.Linear(128, 10)),
)
optimizer = torch.optim.Adadelta(model.parameters())

for step, (images, labels) in enumerate(DataLoader(train, batch_size=64, shuffle=True)):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    if step % 100 == 0:
        print(f"step {step}: loss {loss.item():.3f}")

model.eval()
with torch.no_grad():
    batches = DataLoader(test, batch_size=1000)
    right = sum((model(images).argmax(1) == labels).sum().item() for images, labels in batches)
print(f"test accuracy: {right / len(test):.2%}")
