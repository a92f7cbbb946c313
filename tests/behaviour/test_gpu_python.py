"""The Python package with real frameworks, on a real GPU."""

import importlib.util
import os
import sys
import unittest

import kbuild
from harness import PROJECT, SOURCES, Case

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def needs(name):
    return unittest.skipUnless(importlib.util.find_spec(name), f"{name} is not installed")


class Frameworks(Case):
    @classmethod
    def setUpClass(cls):
        examples = [PROJECT / f"examples/{name}/{name}.cu" for name in ("attention", "tiles")]
        cls.package = kbuild.build(SOURCES / "annotated.cu", *examples)
        cls.saxpy = cls.package.annotated.saxpy

    def test_the_current_stream_and_a_capture_are_followed(self):
        x, y = torch.zeros(2, 1000, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(50_000_000)
            x.fill_(1)
            self.saxpy(1000, 2.0, x, y)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.saxpy(1000, 10, x, y)
        for _ in range(3):
            graph.replay()
        self.assertEqual(y.unique().tolist(), [32])

    def test_wrong_tensors_are_refused(self):
        x = torch.ones(4, device="cuda")
        self.saxpy(4, 1, torch.nn.Parameter(x), x.clone())
        for y, message in (
            (x.cpu(), "on the CPU"),
            (x.view(2, 2).T, "not contiguous"),
            (x.bfloat16(), "holds bf16"),
            (torch._neg_view(x), "lazily negated"),
            (x.cfloat().conj(), "lazily conjugated"),
        ):
            with self.assertRaisesRegex(kbuild.Error, rf"\(y\): .*{message}"):
                self.saxpy(4, 1, x, y)

    def test_a_struct_and_a_tensor_map(self):
        q, k, v, out = torch.randn(4, 50, 16, device="cuda")
        self.package.attention.attend({"q": q, "k": k, "v": v, "out": out, "n": 50, "d": 16}, 0.25)
        torch.testing.assert_close(out, (q @ k.T / 4).softmax(1) @ v, atol=1e-4, rtol=0)
        self.package.tiles.transpose(kbuild.TensorMap(q, (8, 32)), 50, 16, out)
        self.assertTrue(torch.equal(out.view(16, 50), q.T))

    @needs("cupy")
    def test_cupy(self):
        import cupy

        with cupy.cuda.Stream(non_blocking=True) as stream:
            x, y = (cupy.asarray([1, 2, 3], "f") for _ in range(2))
            stream.begin_capture()
            self.saxpy(3, 2, x, y)
            graph = stream.end_capture()
            graph.launch()
            graph.launch()
            self.assertEqual(y.tolist(), [5, 10, 15])

    @needs("jax")
    def test_jax_arrays_are_only_read(self):
        import jax.numpy

        x, y = jax.numpy.arange(3.0), torch.ones(3, device="cuda")
        self.saxpy(3, 2, x, y)
        self.assertEqual(y.tolist(), [1, 3, 5])
        with self.assertRaisesRegex(kbuild.Error, "read-only"):
            self.saxpy(3, 2, y, x)

    def test_a_transformer_eagerly_in_a_graph_and_compiled(self):
        output = self.run_command(sys.executable, PROJECT / "examples/python/transformer.py")
        print(output)
        self.assertEqual(output.count("the greatest difference"), 3)


if __name__ == "__main__":
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    if not torch or not torch.cuda.is_available():
        print("skipped: there is no GPU, or no PyTorch")
        sys.exit(77)
    unittest.main()
