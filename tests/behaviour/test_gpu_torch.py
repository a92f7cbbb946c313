"""What PyTorch must know of a launch: gradients, traces, streams and operators."""

import enum
import importlib.util
import sys
import unittest
from pathlib import Path

import kbuild
from harness import Case

SOURCE = r"""
#include <cuda.h>
#include <kbuild/kernel.cuh>
enum class Mode { low = -2, high = 7 };
__device__ unsigned long long noted;
__global__ void scale(const float* x, float* y) { *y = FACTOR * *x; }
KBUILD_KERNEL(scale, "grid(1) block(1)");
__global__ void slow_copy(const float* x, float* y) {
  for (int i = 0; i < 100; ++i) __nanosleep(1000000);
  *y = *x;
}
KBUILD_KERNEL(slow_copy, "grid(1) block(1)");
__global__ void note(unsigned long long big, Mode mode) { noted = big + (int)mode + blockDim.x; }
__global__ void mapped(const __grid_constant__ CUtensorMap map) {}
"""
TYPES = {
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float8_e4m3fn": "float8_e4m3fn",
    "Float8_e5m2": "float8_e5m2",
    "Float8_e4m3fnuz": "float8_e4m3fnuz",
    "Float8_e5m2fnuz": "float8_e5m2fnuz",
    "complex<float>": "complex64",
    "complex<c10::Half>": "complex32",
}


def built(factor=2):
    return kbuild.build(source=SOURCE, defines={"FACTOR": factor}).source


def filled(value, **options):
    return torch.full((1,), float(value), device="cuda", **options)


def plus_scaled(call):
    def function(x):
        y = torch.zeros_like(x)
        call(x, y)
        return x + y

    return function


class Torch(Case):
    @classmethod
    def setUpClass(cls):
        cls.kernels = built()
        cls.ways = (cls.kernels.scale, kbuild.register_torch_op(cls.kernels.scale))
        # A kernel's first launch waits for the device, which would hide a race.
        for kernel in (cls.kernels.scale, cls.kernels.slow_copy):
            kernel(filled(0) + 0, filled(0))

    def test_a_lazy_kernel_may_be_compiled_inside_a_capture(self):
        scale = kbuild.build(source=SOURCE, defines={"FACTOR": 3}, lazy=True).source.scale
        x, y, graph = filled(2), filled(0), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            scale(x, y)
        self.assertEqual(y.item(), 0)
        graph.replay()
        self.assertEqual(y.item(), 6)

    def test_a_saved_tensor_that_was_overwritten_is_an_error(self):
        for call in self.ways:
            saved = filled(0, requires_grad=True).exp()
            call(filled(1), saved.detach())
            self.assertRaisesRegex(RuntimeError, "modified by an inplace", saved.backward)
            read = filled(0, requires_grad=True).exp()
            call(read.detach(), filled(1))
            read.backward()

    def test_a_backward_pass_through_a_kernel_is_an_error(self):
        compiled = torch.compile(plus_scaled(self.ways[1]), fullgraph=True, backend="aot_eager")
        for function in (*map(plus_scaled, self.ways), compiled):
            x = filled(5, requires_grad=True)
            self.assertEqual(function(x).item(), 15)
            self.assertRaisesRegex(kbuild.Error, "no gradient", torch.autograd.grad, function(x), x)
            for mode in (torch.no_grad, torch.inference_mode):
                with mode():
                    self.assertEqual(function(x).cpu().numpy(), 15)

    def test_a_parameter_can_be_updated(self):
        parameter = torch.nn.Parameter(filled(0))
        self.kernels.scale(filled(4), parameter)
        self.assertEqual((parameter.item(), parameter.is_leaf), (8, True))

    def test_a_trace_records_an_operator_and_refuses_a_plain_call(self):
        from torch.fx.experimental.proxy_tensor import make_fx

        for trace in (
            lambda function: torch.jit.trace(function, filled(0)),
            lambda function: make_fx(function)(filled(0)),
            lambda function: make_fx(function, pre_dispatch=True)(filled(0)),
        ):
            self.assertRaisesRegex(kbuild.Error, "is tracing", trace, plus_scaled(self.ways[0]))
            self.assertEqual(trace(plus_scaled(self.ways[1]))(filled(5)).item(), 15)

    def test_a_named_stream_follows_the_producer_and_keeps_the_memory(self):
        side = torch.cuda.Stream()
        for stream in (side, side.cuda_stream):
            x, y = filled(0), filled(0)
            torch.cuda._sleep(50_000_000)
            x.fill_(3)
            self.kernels.slow_copy(x, y, stream=stream)
            del x
            others = [filled(9) for _ in range(8)]
            torch.cuda.synchronize()
            self.assertEqual((y.item(), others[0].item()), (3, 9))

    def test_two_frameworks_both_see_the_result(self):
        import cupy

        with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
            ours, theirs = filled(3), cupy.zeros(1, "f")
            self.assertEqual((theirs + 0).item(), 0)
            self.kernels.slow_copy(ours, theirs)
            self.assertEqual((theirs + 0).item(), 3)
            theirs += 1
            self.kernels.slow_copy(theirs, ours)
            self.assertEqual((ours + 0).item(), 4)

    def test_memory_that_is_gone_is_refused(self):
        whole = torch.zeros(4, 32, device="cuda")
        view, held = whole[2], kbuild.TensorMap(whole, (1, 32))
        elsewhere = torch.zeros_like(whole)
        self.kernels.mapped(held, grid=1, block=1)
        for size in (16, 0):
            whole.untyped_storage().resize_(size)
            self.assertRaisesRegex(kbuild.Error, "storage", self.kernels.scale, filled(1), view)
        whole.data = elsewhere
        self.assertRaisesRegex(kbuild.Error, "moved", self.kernels.mapped, held, grid=1, block=1)

    def test_a_second_operator_leaves_the_first_alone(self):
        kernel = built(factor=3).scale
        second = kbuild.register_torch_op(kernel)
        self.assertEqual(
            [plus_scaled(op)(filled(1)).item() for op in (self.ways[1], second)], [3, 4]
        )
        kbuild.register_torch_op(kernel, "tests::taken")
        with self.assertRaisesRegex(kbuild.Error, "is taken"):
            kbuild.register_torch_op(self.kernels.scale, "tests::taken")

    def test_an_operator_takes_what_a_call_takes(self):
        note = kbuild.register_torch_op(self.kernels.note)
        compiled = torch.compile(lambda *args, **keywords: note(*args, **keywords), fullgraph=True)
        for call, mode, block in (
            (note, "low", 64),
            (note, enum.Enum("Mode", "low").low, (32,)),
            (compiled, "low", 16),
        ):
            call(2**63 + 5, mode=mode, grid=1, block=block, cooperative=True)
            noted = int.from_bytes(self.kernels.note.read_variable("noted", 8), "little")
            self.assertEqual(noted, 2**63 + 3 + (block if isinstance(block, int) else block[0]))
        self.assertRaises(kbuild.Error, note, -1, "low", grid=1, block=1)

    def test_the_compile_cache_follows_a_schema(self):
        script = """import sys, kbuild, torch
kernel = kbuild.build(source=f"__global__ void k{sys.argv[1]}").source.k
returned = kbuild.register_torch_op(kernel, "mine::k")
for call in (returned, torch.ops.mine.k):
    def f(x):
        a, b = x + 1, x + 2
        call(a, b, grid=[1], block=[1])
        return a * 1
    print(torch.compile(f, fullgraph=True)(torch.zeros(1, device="cuda")).item())"""
        env = {"TORCHINDUCTOR_CACHE_DIR": str(self.dir / "inductor")}
        for kernel, result in (
            ("(const float* a, float* b) { *b = *a; }", "1.0"),
            ("(float* a, const float* b) { *a = *b; }", "2.0"),
        ):
            output = self.run_command(sys.executable, "-c", script, kernel, env=env)
            self.assertEqual(output.split()[-2:], [result, result])

    def test_pytorchs_own_number_types_take_their_tensors(self):
        text = "".join(f"#include <c10/util/{name.split('<')[0]}.h>\n" for name in TYPES)
        text += "".join(
            f"__global__ void {dtype}(c10::{name}* x) {{}}\n" for name, dtype in TYPES.items()
        )
        include = Path(torch.__file__).parent / "include"
        kernels = kbuild.build(
            source=text, include=include, flags=["--expt-relaxed-constexpr"]
        ).source
        for dtype in TYPES.values():
            kernel = getattr(kernels, dtype)
            kernel(torch.empty(2, dtype=getattr(torch, dtype), device="cuda"), grid=1, block=1)
            self.assertRaises(kbuild.Error, kernel, filled(0).int(), grid=1, block=1)


if __name__ == "__main__":
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    if not torch or not torch.cuda.is_available():
        print("skipped: there is no GPU, or no PyTorch")
        sys.exit(77)
    unittest.main()
