"""Fit sin(x) with a cubic, updating the weights by hand."""

import math

import torch

torch.manual_seed(0)
dtype = torch.float
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

x = torch.linspace(-math.pi, math.pi, 200, device=device, dtype=dtype)
y = torch.sin(x)
powers = torch.tensor([1, 2, 3])
features = x.unsqueeze(-1).pow(powers)
mean, std = features.mean(0, keepdim=True), features.std(0, keepdim=True)
features = (features - mean) / std

w = torch.randn(3, 1, device=device, dtype=dtype, requires_grad=True)
b = torch.zeros((), device=device, dtype=dtype, requires_grad=True)

learning_rate = 0.2
for t in range(400):
    y_pred = features.mm(w).squeeze() + b
    loss = (y_pred - y).pow(2).mean()
    if t % 100 == 99:
        print(f"step {t}: loss {loss:.5f}, |grad| {w.grad.norm().item():.2e}")
    loss.backward()
    with torch.no_grad():
        w -= learning_rate * w.grad
        b.data.sub_(b.grad.data, alpha=learning_rate)
    w.grad.zero_()
    b.grad = None

# Compare with the closed-form solution.
design = torch.cat([features, torch.ones_like(x)[:, None]], dim=1)
exact = torch.linalg.inv(design.T @ design) @ design.t() @ y
print("learned:", w.detach().flatten().tolist(), "exact:", exact.numpy().round(3))
assert torch.allclose(w.view(-1), exact[:3], atol=1e-2)
assert loss.item() < 0.01
