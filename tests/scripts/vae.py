"""A variational autoencoder on noisy copies of four binary patterns."""

import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
patterns = torch.eye(4).repeat_interleave(4, dim=1)
labels = torch.randint(low=0, high=4, size=(256,))
images = torch.bernoulli(patterns[labels] * 0.96 + 0.02)
loader = DataLoader(TensorDataset(images, labels), batch_size=64, shuffle=True, drop_last=True)


class VAE(nn.Module):
    def __init__(self, latent=2):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Linear(16, 32), nn.LeakyReLU(0.2, inplace=True), nn.Linear(32, 2 * latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, 32), nn.ELU(), nn.Linear(32, 16), nn.Sigmoid()
        )

    def forward(self, x: torch.Tensor):
        mu, logvar = self.encoder(x).chunk(2, dim=-1)
        std = logvar.mul(0.5).exp()
        return self.decoder(mu + std * torch.randn_like(std)), mu, logvar


def loss_function(recon, x, mu, logvar):
    bce = F.binary_cross_entropy(recon, x, reduction="sum")
    return bce - 0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())


model = VAE()
print(model)
optimizer = optim.Adam(model.parameters(), lr=1e-2)
for epoch in range(40):
    total = 0
    for batch_idx, (x, _) in enumerate(loader):
        optimizer.zero_grad()
        recon, mu, logvar = model(x)
        loss = loss_function(recon, x, mu, logvar)
        loss.backward()
        total += loss.item()
        optimizer.step()
print(f"Average loss: {total / len(loader.dataset):.4f}")
with torch.no_grad():
    samples = model.decoder(torch.randn(8, 2)).cpu()
    print(samples.round().int(), torch.cdist(samples, patterns).min(dim=1).values)
assert total / len(loader.dataset) < 6.5
