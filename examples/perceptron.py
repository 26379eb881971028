"""A perceptron learns AND and OR but not XOR, which takes a hidden layer."""

import tinygrad_nn as tn
from tinygrad_nn import nn, optim

x = tn.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]])
gates = {"AND": [0, 0, 0, 1], "OR": [0, 1, 1, 1], "XOR": [0, 1, 1, 0]}

for name, targets in gates.items():
    perceptron = nn.Perceptron(2)
    for epoch in range(1, 101):
        if perceptron.learn(x, targets) == 0:
            print(f"{name}: learned in {epoch} epochs")
            break
    else:
        print(f"{name}: not learned in {epoch} epochs, because no line separates its classes")

tn.manual_seed(0)
model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))
optimizer = optim.SGD(model.parameters(), lr=1.0)
for _ in range(300):
    optimizer.zero_grad()
    nn.BCEWithLogitsLoss()(model(x), tn.tensor(gates["XOR"])[:, None]).backward()
    optimizer.step()
print("XOR with a hidden layer:", (model(x) > 0).long().flatten().tolist())
