"""Trains a small transformer whose norm and activation are kernels, beside one of plain PyTorch."""

from collections.abc import Callable
from pathlib import Path

import kbuild
import torch
from torch.nn import functional

SYMBOLS, LENGTH, WIDTH, HEADS, EPSILON = 11, 8, 32, 2, 1e-5

layers = kbuild.build(Path(__file__).with_name("layers.cu")).layers
norm = kbuild.operator(layers.norm, backward=layers.norm_back)
silu = kbuild.operator(layers.silu, backward=layers.silu_back)

Function = Callable[..., torch.Tensor]


class Transformer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, norm: Function, activation: Function) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.norm, self.activation = norm, activation
        self.embedding = torch.nn.Embedding(SYMBOLS, WIDTH)
        self.gains = torch.nn.Parameter(torch.ones(3, WIDTH))
        self.to_heads = torch.nn.Linear(WIDTH, 3 * WIDTH)
        self.widen = torch.nn.Linear(WIDTH, 2 * WIDTH)
        self.narrow = torch.nn.Linear(2 * WIDTH, WIDTH)
        self.to_symbols = torch.nn.Linear(WIDTH, SYMBOLS)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        x = self.embedding(text[:, :-1])
        heads = self.to_heads(self.norm(x, self.gains[0], EPSILON))
        q, k, v = heads.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + attended.transpose(1, 2).flatten(2)
        x = x + self.narrow(self.activation(self.widen(self.norm(x, self.gains[1], EPSILON))))
        scores = self.to_symbols(self.norm(x, self.gains[2], EPSILON))
        return functional.cross_entropy(scores.flatten(0, 1), text[:, 1:].flatten())


def train(model: torch.nn.Module, device: str, steps: int) -> torch.Tensor:
    """It learns to count in threes. Gives each step's loss."""
    optimizer = torch.optim.SGD(model.to(device).parameters(), lr=0.2)
    losses = []
    for step in range(steps):
        starts = torch.arange(step, step + 4, device=device)
        loss = model((starts[:, None] + 3 * torch.arange(LENGTH + 1, device=device)) % SYMBOLS)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def compare(device: str = "cuda", steps: int = 50, backend: str = "inductor") -> None:
    plain = Transformer(lambda x, w, eps: functional.rms_norm(x, (WIDTH,), w, eps), functional.silu)
    expected = train(plain, device, steps)
    compiled = torch.compile(Transformer(norm, silu), fullgraph=True, backend=backend)
    for way, model in (("eager", Transformer(norm, silu)), ("compiled", compiled)):
        losses = train(model, device, steps)
        torch.testing.assert_close(losses, expected, rtol=1e-3, atol=1e-4)
        print(
            f"{way}: the loss falls from {losses[0]:.3f} to {losses[-1]:.3f}, "
            f"within {(losses - expected).abs().max():.1e} of plain PyTorch's"
        )


if __name__ == "__main__":
    compare()
