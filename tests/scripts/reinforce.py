"""REINFORCE in a corridor: the reward is at the right-hand end."""

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.distributions import Categorical

torch.manual_seed(0)
SIZE, GAMMA = 5, 0.9
policy = nn.Sequential(nn.Linear(SIZE, 16), nn.Tanh(), nn.Linear(16, 2), nn.Softmax(dim=-1))
for layer in policy:
    if isinstance(layer, nn.Linear):
        nn.init.orthogonal_(layer.weight, gain=0.1)
        nn.init.constant_(layer.bias, 0.0)
optimizer = torch.optim.Adam(policy.parameters(), lr=0.02)


def run_episode():
    position, log_probs, rewards, entropies = 0, [], [], []
    while position < SIZE - 1 and len(rewards) < 15:
        state = torch.as_tensor(np.eye(SIZE)[position], dtype=torch.float32).unsqueeze(0)
        dist = Categorical(policy(state))
        action = dist.sample()
        log_probs.append(dist.log_prob(action))
        entropies.append(dist.entropy())
        position = max(0, position + 2 * action.item() - 1)
        rewards.append(1.0 if position == SIZE - 1 else 0.0)
    return torch.cat(log_probs), rewards, torch.cat(entropies).mean()


for episode in range(120):
    log_probs, rewards, entropy = run_episode()
    returns, R = [], 0
    for r in reversed(rewards):
        R = r + GAMMA * R
        returns.insert(0, R)
    loss = -(log_probs * torch.tensor(returns)).sum() - 0.001 * entropy
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

with torch.no_grad():
    p_right = policy(F.one_hot(torch.arange(SIZE - 1), num_classes=SIZE).float())[:, 1]
print("P(right):", p_right)
assert p_right.mean() > 0.75
