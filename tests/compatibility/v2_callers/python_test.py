"""The Python package of release 1.1."""

import inspect
import unittest
from pathlib import Path

import kbuild
import numpy as np

FIXTURES = Path(__file__).resolve().parents[1]


class Released(unittest.TestCase):
    def test_a_kernel_describes_itself_and_checks_a_call(self):
        scale = kbuild.load_kernel(FIXTURES / "v1/out/v1/kernels__scale.bin")
        self.assertIsInstance(scale, kbuild.Kernel)
        self.assertEqual(scale.name, "v1::kernels::scale")
        self.assertIn("y[== n]", scale.contract)
        x = scale.parameters[2]
        self.assertIsInstance(x, kbuild.Parameter)
        self.assertEqual(
            (x.name, x.type, x.kind, x.writable, x.nullable),
            ("x", "const f32*", "pointer", False, False),
        )
        data = np.ones(300, np.float32)
        geometry = scale.check(300, 2.0, y=data, x=data, grid=2, block=(8, 4), shared_bytes=16)
        self.assertIsInstance(geometry, kbuild.Geometry)
        self.assertEqual(
            (geometry.grid, geometry.block, geometry.cluster, geometry.shared_bytes),
            ((2, 1, 1), (8, 4, 1), None, 16),
        )

    def test_an_error_has_a_code_and_its_faults(self):
        package = kbuild.load_package(FIXTURES / "v1/v1.kpack", name="v1")
        self.assertIsInstance(package, kbuild.Package)
        data = np.ones(4, np.float32)
        with self.assertRaises(kbuild.Error) as caught:
            package.kernels.scale.check(3, 2.0, data, data)
        self.assertIsInstance(caught.exception, RuntimeError)
        self.assertEqual(caught.exception.code, "extent")
        (fault,) = caught.exception.faults
        self.assertIsInstance(fault, kbuild.Fault)
        self.assertEqual((fault.code, fault.argument), ("extent", 3))
        self.assertIn(fault.message, str(caught.exception))

    def test_a_variable_is_written_and_read(self):
        report = kbuild.load_package(FIXTURES / "v1/v1.kpack").kernels.report
        report.write_variable(name="gain", value=b"abcd")
        self.assertEqual(report.read_variable(name="gain", size=4), b"abcd")

    def test_a_struct_is_a_dict(self):
        join = kbuild.load_package(FIXTURES / "v2_structs/compressed.kpack").kernels.join
        data, out = np.ones(1000, np.float32), np.ones(1, np.float32)
        spans = [{"data": None, "length": 0}, {"data": data, "length": 1000}]
        work = {"spans": spans, "out": out, "mode": "wrap", "level": 5}
        self.assertEqual(join.check(work, np.ones(1, np.int32)).shared_bytes, 80)

    def test_a_family_chooses_as_it_did(self):
        fill = kbuild.load_family(FIXTURES / "v2_families/tuned.kpack/tuned/kernels__fill")
        self.assertIsInstance(fill, kbuild.Family)
        self.assertEqual((fill.name, len(fill.variants)), ("tuned::kernels::fill", 12))
        self.assertEqual(list(fill.axes["Step"]), ["1", "2"])
        chosen = fill.choose(12, np.ones(12, np.float32), Step=2)
        self.assertEqual(chosen.name, "tuned::kernels::fill_f32_2_64")

    def test_text_is_built_with_each_keyword(self):
        package = kbuild.build(
            source="template <class T> __global__ void k(T*, Count) {}",
            module="text",
            package="built",
            arch="90",
            include=[kbuild.kernel_sources()],
            defines={"Count": "short"},
            exports={"one": "k<int>"},
            families={"many": "k<T> select(T: float, double)"},
            tuning=[],
            flags=["-O3"],
            options=["--no-cache"],
        )
        self.assertEqual(package.text.one.name, "built::text::one")
        self.assertEqual([one.type for one in package.text.one.parameters], ["i32*", "i16"])
        self.assertEqual(len(package.text.many.variants), 2)

    def test_what_needs_a_gpu_or_pytorch_keeps_its_keywords(self):
        for function, words in (
            (kbuild.tune, "package family arguments output calls cold options"),
            (kbuild.register_torch_op, "kernel name"),
            (
                kbuild.TensorMap.__init__,
                "self array box shape strides steps format interleave swizzle l2_promotion fill_with_nan allow_overlap",
            ),
        ):
            given = inspect.signature(function).bind(**dict.fromkeys(words.split()))
            self.assertEqual(list(given.arguments), words.split())


if __name__ == "__main__":
    unittest.main()
