"""A one-block character-level GPT that memorises a sentence."""

import torch
import torch.nn as nn
from torch.nn import functional as F

torch.manual_seed(1337)
text = "the quick brown fox jumps over the lazy dog. " * 10
chars = sorted(set(text))
data = torch.tensor([chars.index(c) for c in text], dtype=torch.long)
block, width, heads = 8, 32, 2


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.ModuleDict(
            {"tok": nn.Embedding(len(chars), width), "pos": nn.Embedding(block, width)}
        )
        self.ln, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 64), nn.GELU(), nn.Linear(64, width)
        )
        self.head = nn.Linear(width, len(chars))
        self.register_buffer("mask", torch.tril(torch.ones(block, block)).view(1, 1, block, block))
        self.apply(self._init_weights)

    def _init_weights(self, module):
        if isinstance(module, (nn.Linear, nn.Embedding)):
            torch.nn.init.normal_(module.weight, mean=0.0, std=0.1)

    def forward(self, idx):
        B, T = idx.size()
        x = self.embed.tok(idx) + self.embed.pos(torch.arange(T, device=idx.device))
        q, k, v = (
            t.view(B, T, heads, -1).transpose(1, 2)
            for t in self.qkv(self.ln(x)).split(width, dim=2)
        )
        att = q @ k.transpose(-2, -1) * k.size(-1) ** -0.5
        att = F.softmax(att.masked_fill(self.mask[:, :, :T, :T] == 0, float("-inf")), dim=-1)
        x = x + (att @ v).transpose(1, 2).contiguous().view(B, T, width)
        return self.head(x + self.mlp(x))

    @torch.no_grad()
    def generate(self, idx, n, top_k=3):
        for _ in range(n):
            logits = self(idx[:, -block:])[:, -1, :] / 0.5
            v, _ = torch.topk(logits, top_k)
            logits[logits < v[:, [-1]]] = -float("inf")
            idx = torch.cat(
                (idx, torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)), dim=1
            )
        return idx


model = GPT()
print(sum(p.numel() for p in model.parameters()), "parameters")
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2, betas=(0.9, 0.95))
for step in range(100):
    ix = torch.randint(len(data) - block, (16,))
    x = torch.stack([data[i : i + block] for i in ix])
    y = torch.stack([data[i + 1 : i + block + 1] for i in ix])
    loss = F.cross_entropy(model(x).view(-1, len(chars)), y.view(-1))
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
    optimizer.step()
print("".join(chars[i] for i in model.generate(data[None, :4], 40)[0].tolist()))
assert loss < 0.8
