"""Classify horizontal, vertical and diagonal bars with a small CNN."""

import os
import tempfile

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset, random_split

torch.manual_seed(0)
rng = np.random.default_rng(0)


class Bars(Dataset):
    def __init__(self, n):
        self.labels = rng.integers(0, 3, n)
        self.images = rng.normal(0, 0.2, (n, 8, 8))
        for image, label in zip(self.images, self.labels):
            k = rng.integers(8)
            image[[(k, slice(None)), (slice(None), k), np.diag_indices(8)][label]] += 1

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, i):
        return torch.from_numpy(self.images[i]).float().unsqueeze(0), int(self.labels[i])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 12, kernel_size=3, padding=1),
            nn.BatchNorm2d(12),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Dropout2d(0.05),
            nn.AdaptiveAvgPool2d((1, 1)),
        )
        self.fc = nn.Linear(in_features=12, out_features=3)

    def forward(self, x):
        return F.log_softmax(self.fc(torch.flatten(self.features(x), 1)), dim=1)


train_set, test_set = random_split(Bars(400), [320, 80], generator=torch.Generator().manual_seed(1))
train_loader = DataLoader(train_set, batch_size=32, shuffle=True, num_workers=0, pin_memory=False)
test_loader = DataLoader(test_set, batch_size=40)
model = Net().to("cpu")
optimizer = optim.Adam(model.parameters(), lr=0.03)
scheduler = StepLR(optimizer, step_size=5, gamma=0.5)
for epoch in range(10):
    model.train()
    for data, target in train_loader:
        optimizer.zero_grad()
        loss = F.nll_loss(model(data), target)
        loss.backward()
        optimizer.step()
    scheduler.step()
    print(epoch, loss.item(), scheduler.get_last_lr(), optimizer.param_groups[0]["lr"])
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "net.pt")
    torch.save(
        {"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, path
    )
    restored = Net().eval()
    restored.load_state_dict(torch.load(path, map_location="cpu", weights_only=True)["model"])
with torch.inference_mode():
    correct = sum(
        torch.max(restored(x).data, 1)[1].eq(y.view_as(y)).sum().item() for x, y in test_loader
    )
assert correct / len(test_loader.dataset) > 0.85
