"""Fit a curve to noisy points."""

import tinygrad_nn as tn
from tinygrad_nn import nn, optim

tn.manual_seed(0)
x = tn.rand(600, 1) * 6 - 3
y = x.sin() + 0.1 * tn.randn_like(x)

model = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1))
optimizer = optim.Adam(model.parameters(), lr=0.02)
history = tn.fit(
    model,
    nn.MSELoss(),
    optimizer,
    (x[:500], y[:500]),
    validation=(x[500:], y[500:]),
    epochs=40,
    batch_size=20,
    scheduler=optim.lr_scheduler.CosineAnnealingLR(optimizer, 40),
    progress=False,
)
print(f"error on new points: {history.validation_loss[-1] ** 0.5:.3f} (the noise is 0.1)")
