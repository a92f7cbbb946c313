"""Building families."""

import unittest

from harness import BACKENDS, Case

HEAD = """#include <cuda_fp16.h>
#include <kbuild/kernel.cuh>
template <class T, int D, int Block> __global__ void attend(const T* q, T* out, int n) {
  out[threadIdx.x] = q[n * D + Block];
}
"""
CONTRACT = "(q[n * D], out[n * D], n) block(Block) grid(ceil_div(n, Block))"
AXES = "select(T: float, half; D: 64, 128) tune(Block: 64, 128, 256) where(D * Block <= 16384)"


def source(axes=AXES, head=HEAD):
    return f'{head}KBUILD_FAMILY(attend, "{CONTRACT}", "{axes}", attend<T, D, Block>);\n'


VARIANTS = {
    f"a::attend_{t}_{d}_{block}"
    for t in ("f32", "f16")
    for d in (64, 128)
    for block in (64, 128, 256)
    if d * block <= 16384
}


class Building(Case):
    def test_each_allowed_combination_is_an_ordinary_artifact(self):
        self.write("a.cu", source())
        for backend in BACKENDS:
            self.build("a.cu", "--backend", backend, out=backend)
            self.assertEqual(set(self.kernels(backend)), VARIANTS)
            call = (f"{backend}/p/a__attend_f16_128_64.bin", "random", "out", "130", "--dry-run")
            self.assertIn("grid(3, 1, 1) block(64, 1, 1)", self.kbuild("run", *call))

    def test_a_new_value_compiles_only_its_own_variants(self):
        self.write("a.cu", source() + "__global__ void other(int* x) { *x = 1; }")
        self.build("a.cu")
        wider = source(AXES.replace("Block: 64", "Block: 32, 64").replace("float, half", "float"))
        self.write("a.cu", wider + "__global__ void other(int* x) { *x = 1; }")
        self.build("a.cu", "--trace", "trace.json")
        # A third may be the family's own text.
        self.assertIn(len(self.spans("compile")), (2, 3))
        self.build("a.cu", "--no-cache", out="clean")
        self.assert_same_tree("out", "clean")

    def test_the_command_line_does_the_same_for_an_unedited_source(self):
        self.write("a.cu", HEAD.replace("#include <kbuild/kernel.cuh>\n", ""))
        self.build("a.cu", "--family", f"attend=attend<T, D, Block> {AXES} {CONTRACT}")
        self.assertEqual(set(self.kernels()), VARIANTS)

    def test_values_may_be_enumerators_booleans_and_constants_in_a_namespace(self):
        self.write(
            "a.cu",
            """#include <kbuild/kernel.cuh>
namespace nn {
enum class Mode { fast, exact };
constexpr int Wide = 8;
template <Mode M, bool Flag, int N> __global__ void k(int* x) { *x = int(M) + Flag + N; }
KBUILD_FAMILY(k, "(x[N + 2]) grid(1) block(1)",
              "select(M: Mode::fast, Mode::exact; Flag: true) tune(N: -1, 2 * Wide)", k<M, Flag, N>);
}""",
        )
        self.build("a.cu")
        names = {f"a::k_{m}_true_{n}" for m in ("fast", "exact") for n in ("neg1", 16)}
        self.assertEqual(set(self.kernels()), names)

    def test_each_architecture_has_its_own_variants(self):
        hopper = source("select(T: float; D: 64) tune(Block: 512)", head="")
        plain = source("select(T: float; D: 64) tune(Block: 64)")
        self.write("a.cu", f"{plain}#if __CUDA_ARCH__ >= 900\n{hopper}#endif\n")
        self.build("a.cu", arch="sm_80,sm_90")
        counts = {name: len(item["images"]) for name, item in self.kernels().items()}
        self.assertEqual(counts, {"a::attend_f32_64_64": 2, "a::attend_f32_64_512": 1})

    def test_mistakes_are_named_at_their_line(self):
        for axes, message in (
            ("select(T: float; D: 64) tune(Block: 64, 64)", "list each value once"),
            ("select(T: flaot; D: 64) tune(Block: 64)", "'flaot', along T, is neither"),
            ("select(T: float; D: 64) tune(Block: 64) where(D < 0)", "allows no combination"),
            ("select(T: float; D: 64) tune(Block: 64) where(Q)", "not a constant"),
            ("select(T: float; T: 64)", "two axes named T"),
            ("choose(T: float)", "select(NAME: values)"),
        ):
            self.write("a.cu", source(axes))
            output = self.build("a.cu", status=1)
            self.assertIn("a.cu:6: error", output)
            self.assertIn(message, output)


if __name__ == "__main__":
    unittest.main()
