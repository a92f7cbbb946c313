"""python main.py libextension.so: runs kbuild's kernels on tensors, at once and in a graph."""

import ctypes
import sys

import torch

extension = ctypes.CDLL(sys.argv[1])
extension.normalize.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
extension.normalize.restype = ctypes.c_bool


def shares(x: torch.Tensor) -> torch.Tensor:
    result = x.exp()
    stream = torch.cuda.current_stream().cuda_stream
    if not extension.normalize(stream, result.data_ptr(), result.numel()):
        sys.exit(1)
    return result


logits = torch.randn(1 << 20, device="cuda")
torch.testing.assert_close(shares(logits), logits.softmax(0), rtol=1e-4, atol=0)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    output = shares(logits)
for _ in range(3):
    logits.normal_()
    graph.replay()
    torch.testing.assert_close(output, logits.softmax(0), rtol=1e-4, atol=0)
print("pytorch: a call and three replays match torch.softmax")
