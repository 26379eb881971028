"""An LSTM that says whether a padded sequence holds more ones than twos."""

import random

import torch
import torch.nn as nn
from torch.nn.utils.rnn import pad_sequence

random.seed(0)
torch.manual_seed(0)


def make_batch(n):
    seqs = [
        torch.LongTensor([random.choice([1, 2]) for _ in range(random.choice([3, 5, 7]))])
        for _ in range(n)
    ]
    labels = torch.FloatTensor([float((s == 1).sum() > (s == 2).sum()) for s in seqs])
    return pad_sequence(seqs, batch_first=True), torch.tensor([len(s) for s in seqs]), labels


class Classifier(nn.Module):
    def __init__(self, hidden_size=16):
        super().__init__()
        self.hidden_size = hidden_size
        self.embedding = nn.Embedding(3, 8, padding_idx=0)
        self.lstm = nn.LSTM(input_size=8, hidden_size=hidden_size, num_layers=1, batch_first=True)
        self.fc = nn.Linear(hidden_size, 1)
        self.fc.weight.data.uniform_(-0.1, 0.1)
        self.fc.bias.data.fill_(0)

    def forward(self, x, lengths):
        h0 = next(self.parameters()).new_zeros(1, x.size(0), self.hidden_size)
        out, (h, c) = self.lstm(self.embedding(x), (h0, h0.clone()))
        return self.fc(out[torch.arange(out.size(0)), lengths - 1]).squeeze(1)


model = Classifier()
criterion = nn.BCEWithLogitsLoss()
optimizer = torch.optim.RMSprop(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
    optimizer, mode="min", factor=0.5, patience=20
)
for step in range(80):
    x, lengths, y = make_batch(32)
    loss = criterion(model(x, lengths), y)
    model.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 5)
    optimizer.step()
    scheduler.step(loss.item())
model.eval()
with torch.set_grad_enabled(False):
    x, lengths, y = make_batch(200)
    accuracy = ((torch.sigmoid(model(x, lengths)) > 0.5).type(torch.float) == y).float().mean()
print(f"accuracy {accuracy:.2f}")
assert accuracy > 0.9
