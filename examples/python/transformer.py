"""Replaces a small transformer's RMS norm and softmax with kbuild's kernels, and compares them."""

from collections.abc import Callable

import kbuild
import torch

WIDTH, HEADS, LAYERS, EPSILON = 256, 4, 2, 1e-5

rows = kbuild.build(kbuild.kernel_sources() / "rows.cu").rows
# The kernels can be called as they are. As operators, torch.compile can trace them too.
rms_norm_op = kbuild.register_torch_op(rows.rms_norm_f32)
softmax_op = kbuild.register_torch_op(rows.softmax_f32)


def our_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    rms_norm_op(x.numel() // WIDTH, WIDTH, EPSILON, x, weight, out)
    return out


def our_softmax(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    softmax_op(x.numel() // x.shape[-1], x.shape[-1], x, out)
    return out


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda") / WIDTH**0.5


layers = [
    (
        1 + random(WIDTH),
        random(WIDTH, 3 * WIDTH),
        random(WIDTH, WIDTH),
        random(WIDTH, 4 * WIDTH),
        random(4 * WIDTH, WIDTH),
    )
    for _ in range(LAYERS)
]


def transformer(
    x: torch.Tensor,
    norm: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = our_norm,
    softmax: Callable[[torch.Tensor], torch.Tensor] = our_softmax,
) -> torch.Tensor:
    for gain, to_heads, from_heads, widen, narrow in layers:
        q, k, v = (norm(x, gain) @ to_heads).unflatten(1, (3, HEADS, -1)).permute(1, 2, 0, 3)
        weights = softmax(q @ k.mT / q.shape[-1] ** 0.5)
        x = x + (weights @ v).transpose(0, 1).flatten(1) @ from_heads
        x = x + torch.nn.functional.gelu(norm(x, gain) @ widen) @ narrow
    return x


def compare(way: str, ours: torch.Tensor, x: torch.Tensor) -> None:
    theirs = transformer(
        x,
        lambda row, gain: torch.nn.functional.rms_norm(row, (WIDTH,), gain, EPSILON),
        lambda row: row.softmax(-1),
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    print(f"{way}: the greatest difference from PyTorch is {(ours - theirs).abs().max():.1e}")


tokens = random(100, WIDTH)
compare("eager", transformer(tokens), tokens)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    replayed = transformer(tokens)
tokens.copy_(random(100, WIDTH))
graph.replay()
compare("in a graph", replayed, tokens)

compare("compiled", torch.compile(transformer, fullgraph=True)(tokens), tokens)
