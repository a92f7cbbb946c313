"""kbuild run on the fake GPU, whose kernels leave their buffers as they were."""

import json
import unittest

import numpy as np
from harness import FAKE_GPU, NO_GPU, SOURCES, Case

ELEMENTS = {
    "bool": "?", "signed char": "i1", "unsigned short": "u2", "int": "i4", "unsigned long": "u8",
    "__half": "f2", "float": "f4", "double": "f8", "__nv_bfloat16": "u2", "__nv_fp8_e4m3": "u1",
}  # fmt: skip
SAXPY = "out/p/annotated__saxpy.bin"


class Run(Case):
    def setUp(self):
        super().setUp()
        self.env.update(FAKE_GPU)
        self.build(SOURCES / "annotated.cu")

    def saxpy(self, *arguments, **options):
        return self.kbuild("run", SAXPY, *arguments, **options)

    def save(self, name, array, **options):
        with open(self.dir / name, "wb") as file:
            np.lib.format.write_array(file, array, **options)

    def test_arguments_go_by_name_or_position(self):
        self.assertIn("y = f32[3] {0, 1, 2}", self.saxpy("y=iota", "3", "-2.5", "ones"))
        self.assertIn("y = f32[2, 2] {1, 1, 1, 1}", self.saxpy("n=2", "a=1", "x=1,2", "y=ones:2x2"))
        self.assertIn(
            "grid(4, 2, 1) block(32, 1, 1)",
            self.saxpy("1", "1", "1", "1", "--grid=4,2", "--block=32"),
        )
        seeded = [self.saxpy("4", "1", "zeros", "random", "--seed", seed) for seed in "112"]
        self.assertEqual([seeded[0] == seeded[1], seeded[1] == seeded[2]], [True, False])

    def test_what_numpy_writes_comes_back_to_numpy(self):
        kernels = (f"__global__ void k{i}({name}*) {{}}\n" for i, name in enumerate(ELEMENTS))
        self.build(self.write("t.cu", "#include <cuda_fp8.h>\n" + "".join(kernels)))
        for i, code in enumerate(ELEMENTS.values()):
            plain = np.arange(24).reshape(2, 3, 4).astype(code)
            swapped = plain.astype(plain.dtype.newbyteorder(">"))
            shapes = (
                plain,
                swapped,
                np.asfortranarray(swapped),
                np.array(plain[1, 1, 1]),
                plain[:, :0],
            )
            for number, array in enumerate(shapes):
                with self.subTest(type=code, way=number):
                    self.save("in.npy", array, version=(number % 3 + 1, 0))
                    self.kbuild(
                        "run",
                        f"out/p/t__k{i}.bin",
                        "in.npy",
                        "--grid=1",
                        "--block=1",
                        "--save=arg1=out.npy",
                    )
                    back = np.load(self.dir / "out.npy")
                    self.assertEqual((back.dtype, back.shape), (plain.dtype, array.shape))
                    self.assertTrue((back == array).all())

    def test_bad_input_is_refused_with_its_cause_and_no_gpu(self):
        self.save("f64.npy", np.zeros(4))
        self.save("short.npy", np.zeros(3, "f4"))
        self.save("SHORT.NPY", np.zeros(3, "f4"))
        self.save("objects.npy", np.array([None]))
        self.save("text.npy", np.array(["a"]))
        np.savez(self.dir / "many.npz", np.zeros(4))
        self.write(
            "liar.npy",
            (self.dir / "short.npy")
            .read_bytes()
            .replace(b"(3,), }" + b" " * 12, b"(9999999999999,), }"),
        )
        causes = {
            "x=f64.npy": "takes f32 elements, but the buffer holds f64",
            "x=short.npy": "needs n = 4 elements, but the buffer holds 3",
            "x=SHORT.NPY": "needs n = 4 elements, but the buffer holds 3",
            "x=objects.npy": "Python objects",
            "x=text.npy": "is not a number",
            "x=many.npz": ".npz archive",
            "x=liar.npy": "claims 9999999999999 f32",
            "x=absent.npy": "No such file",
            "x=zeroes": "a buffer is a .npy file",
            "n=1.5": "not written as an integer",
            "n=3000000000": "does not fit i32",
            "n=-1": "negative",
            "a=1e99": "beyond the range",
        }
        for argument, cause in causes.items():
            call = {"n": "n=4", "a": "a=1", "x": "x=ones", "y": "y=ones", argument[0]: argument}
            self.assertIn(cause, self.saxpy(*call.values(), env=NO_GPU, status=1))
        self.assertIn("they are n, a, x, y", self.saxpy("z=1", status=2))
        self.assertIn("argument 4 (y): it is missing", self.saxpy("1", "1", "ones", status=1))

    def test_a_dry_run_needs_no_gpu_and_no_memory(self):
        call = ("2000000000", "1", "random", "zeros")
        self.assertIn("the call is valid", self.saxpy(*call, "--dry-run", env=NO_GPU))
        self.assertIn("sees no GPU", self.saxpy(*call, env=NO_GPU, status=1))
        self.write("broken/libcuda.so.1", "")
        self.assertIn(
            "no NVIDIA driver", self.saxpy(*call, env={"LD_LIBRARY_PATH": "broken"}, status=1)
        )

    def test_expectations_set_the_status_and_the_json(self):
        self.save("want.npy", np.array([0, 1, 2.5]))
        call = ("3", "1", "ones", "iota", "--expect", "y=want.npy")
        self.assertIn(
            "1 of 3 elements differ; the worst is at 2: 2, expected 2.5",
            self.saxpy(*call, status=1),
        )
        report = json.loads(
            self.saxpy(*call, "--atol=0.5", "--repeat=3", "--bench", "--against", SAXPY, "--json")
        )
        self.assertEqual([report[key] for key in ("ok", "stable", "same_as_other")], [True] * 3)
        self.assertEqual(report["comparisons"][0]["worst_error"], 0.5)
        self.assertEqual(report["bench"]["registers"], 128)
        self.assertIn("never wrote 3 of 3", self.saxpy("3", "1", "ones", "out", status=1))

    def test_the_log_shows_lookups_images_and_launches(self):
        env = {"KBUILD_LOG": "1", "KBUILD_PATH": "out"}
        output = self.kbuild("run", "p::annotated::saxpy", "1", "1", "1", "1", env=env)
        for part in (
            "look for p::annotated::saxpy in out: found",
            "uses its sm_90 image",
            "launch p::annotated::saxpy grid(1) block(256)",
        ):
            self.assertIn(part, output)


if __name__ == "__main__":
    unittest.main()
