"""Operators on a real GPU: the cases of the fake one, and what only a GPU has."""

import importlib.util
import os
import sys
import unittest

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
if not all(map(importlib.util.find_spec, ("torch", "jax", "cupy"))) or not (
    importlib.import_module("torch").cuda.is_available()
):
    print("skipped: there is no GPU, or no PyTorch, JAX or CuPy")
    sys.exit(77)

import cupy
import jax
import operator_cases
import torch
from torch.testing import assert_close


class Torch(operator_cases.TorchCases):
    device, backend = "cuda", "inductor"

    def test_a_graph_holds_a_step_and_a_table(self):
        x, w = self.random(3, 4, grad=True), self.random(4, grad=True)
        firsts, y = [self.random(2).float() for _ in range(3)], self.random(3).float()

        def step(norm):
            self.kernels.gather(firsts, y=y)
            return torch.autograd.grad(norm(x, w, 0.5).square().sum(), (x, w))

        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step(self.norm)
        with torch.cuda.graph(graph, stream=side):
            replayed = step(self.norm)
        x.detach().normal_()
        firsts[1].fill_(7)
        graph.replay()
        self.assertEqual(y[1].item(), 7)
        assert_close(replayed, step(operator_cases.plain_norm))

    def test_pinned_memory_is_taken_and_other_host_memory_is_not(self):
        x, y = torch.ones(3, device="cuda"), torch.ones(3).pin_memory()
        torch.cuda._sleep(50_000_000)
        self.kernels.add_to(3, x, y)
        self.assertEqual(y.tolist(), [2, 2, 2])
        self.refusal("host_pointer", self.kernels.add_to, 3, x, torch.ones(3))

    def test_cupy_gets_its_own_arrays(self):
        x, w = self.random(4, 3).T, self.random(4)
        ours = [self.norm(cupy.asarray(x), cupy.asarray(w), 0.5), self.silu(cupy.asarray(x))]
        self.assertEqual({type(one) for one in ours}, {cupy.ndarray})
        assert_close(list(map(torch.from_dlpack, ours)), [self.norm(x, w, 0.5), self.silu(x)])


class Jax(operator_cases.JaxCases):
    def test_it_runs_on_the_gpu_and_says_so_on_the_cpu(self):
        x = self.random(4)
        self.assertEqual(self.silu(x).device.platform, "gpu")
        with self.assertRaisesRegex(Exception, "on the CPU"):
            self.silu(jax.device_put(x, jax.devices("cpu")[0])).block_until_ready()


if __name__ == "__main__":
    unittest.main()
