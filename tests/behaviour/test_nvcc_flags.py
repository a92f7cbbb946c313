"""nvcc's flags mean what they mean to nvcc. Each table is checked against nvcc itself."""

import re
import shlex
import unittest

from cubins import describe
from harness import CXX, NVCC, Case, kernel

BUSY = """extern "C" __global__ void k(float* x) {
  float v[96];
  for (int i = 0; i < 96; ++i) v[i] = __ldcv(x + i);
  __syncthreads();
  for (int i = 0; i < 96; ++i) x[i] = v[95 - i] * v[i] + v[i / 2];
  x[99] /= sqrtf(x[100]);
}"""
SAME_CODE = (
    "",
    "-maxrregcount 32 -Xptxas -maxrregcount=64",
    "-Xptxas -maxrregcount=64 -maxrregcount 48 -maxrregcount=32",
    "-fmad=false -Xptxas -fmad=true",
    "-fmad=false -use_fast_math -ftz=false",
    "-Xptxas -O1,-v -res-usage -w",
    "-G -Xptxas -O0",
    "-t2 -O 3 -x cu -m 64",
    "--threads 0 -jobserver -rdc=true -rdc=false",
    "-dw -restrict -default-stream per-thread",
)
REFUSED = ("-rdc=1", "-ftz=1", "-fmad=False", "-maxrregcount=x", "-t", "-e j", "--no-such-flag")
# What follows -DNAME= in each place.
ANYWHERE = ('"hi"', "'x'", r"\'x\'", '"a b"', r"X\,Y,B", r"'\\\\n'", 'a"b c"d', '"x",C=(1)')
AS_ARGUMENT = (r"\"hi\"", r"\"a b\"", '"a,b"', r'"a\,b"', "a b", r"a\ b", r'"a\\\\b"')
IN_VARIABLE = ('"a,b"', r'"a\,b"', r'"\"hi\""')
IN_FILE = (r"\"hi\"", r'\\"hi\\"', r"\\\"hi\\\"", r'"a\\,b"', r"a\ b")


class AsNvcc(Case):
    def nvcc(self, *flags, **options):
        return self.run_command(NVCC, "-arch=sm_90", "a.cu", *flags, **options)

    def assert_same_definitions(self, values, give):
        """`give` takes the flags, and gives the arguments and the environment that pass them on."""
        texts = ' "|" '.join(f"TEXT(A{i})" for i in range(len(values)))
        self.write(
            "a.cu",
            "#define QUOTED(...) #__VA_ARGS__\n#define TEXT(...) QUOTED(__VA_ARGS__)\n"
            f'__device__ char texts[] = {texts} "|" TEXT(B C);\n' + kernel(value="texts[*out]"),
        )
        flags, env = give([f"-DA{i}={value}" for i, value in enumerate(values)])
        self.nvcc("-ptx", *flags, env=env)
        self.build("a.cu", "--", *flags, arch="compute_90", env=env)

        def texts_in(name):
            numbers = re.search(rb"texts\[\d+\] = \{(.*?)\}", (self.dir / name).read_bytes())[1]
            return bytes(map(int, numbers.split(b","))).decode().split("|")

        self.assertEqual(texts_in("out/p/a__k.bin"), texts_in("a.ptx"))

    def test_quoting_in_an_argument(self):
        self.assert_same_definitions(ANYWHERE + AS_ARGUMENT, lambda flags: (flags, {}))

    def test_quoting_in_a_variable(self):
        for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"):
            self.assert_same_definitions(
                ANYWHERE + IN_VARIABLE, lambda flags, name=name: ((), {name: " ".join(flags)})
            )
        env = {"NVCC_APPEND_FLAGS": r"-DA=\"hi\""}
        self.nvcc("-ptx", env=env, status=None)
        self.assertIn("NVCC_APPEND_FLAGS has a double quote", self.build("a.cu", env=env, status=2))

    def test_quoting_in_an_options_file(self):
        self.assert_same_definitions(
            ANYWHERE[:-1] + IN_FILE,
            lambda flags: (("-optf", self.write("options", "\n".join(flags))), {}),
        )

    def test_a_quoted_folder(self):
        self.write("a b/value.h", "#define VALUE 1234\n")
        self.write("a.cu", "#include <value.h>\n" + kernel(value="VALUE"))
        self.write("options", '"-Ia b"')
        for flags, env in ((["-optf=options"], {}), ([], {"NVCC_APPEND_FLAGS": '-I "a b"'})):
            self.nvcc("-ptx", *flags, env=env)
            self.build("a.cu", "--", *flags, env=env)

    def test_the_machine_code_is_nvccs(self):
        self.write("a.cu", BUSY)
        known, codes = self.run_command(NVCC, "--help"), set()
        for row in SAME_CODE:
            flags = [flag for flag in row.split() if flag != "-jobserver" or flag in known]
            with self.subTest(row):
                self.nvcc("-cubin", *flags)
                output = self.build("a.cu", "--", *flags)
                self.assertEqual("could not be sliced" in output, "-G" in flags, output)
                theirs, ours = (
                    describe((self.dir / name).read_bytes())[".text.k"][-1]
                    for name in ("a.cubin", "out/p/a__k.bin")
                )
                self.assertTrue(theirs == ours)
                codes.add(ours)
        self.assertGreaterEqual(len(codes), 6)

    def test_what_nvcc_refuses_is_refused(self):
        self.write("a.cu", kernel())
        for row in REFUSED:
            self.nvcc("-cubin", *row.split(), status=None)
            output = self.build("a.cu", "--", *row.split(), status=None)
            self.assertIn(re.split("[ =]", row)[0], output)

    def test_entries_pick_kernels_by_their_symbols(self):
        self.write("a.cu", kernel("one") + kernel("two") + 'extern "C" ' + kernel("three"))
        self.build("a.cu")
        self.nvcc("-cubin", "-e", "_Z3twoPi,three")
        self.build("a.cu", "--", "-e", "_Z3twoPi,three")
        theirs = {
            name for name in describe((self.dir / "a.cubin").read_bytes()) if ".text." in name
        }
        ours = {".text." + item["images"][0]["symbol"] for item in self.kernels().values()}
        self.assertEqual((ours, len(ours)), (theirs, 2))

    def test_libraries_reach_the_device_linker(self):
        self.write("a.cu", "__device__ int value();\n" + kernel(value="value()"))
        flags = ("-rdc=true", "-L", "lib dir", "-lm,value")
        for value in (0x12345678, 0x23456789):
            self.write("lib dir/value.cu", f"__device__ int value() {{ return {value}; }}\n")
            library = ("-lib", "-rdc=true", "-arch=sm_90", "value.cu", "-o", "libvalue.a")
            self.run_command(NVCC, *library, cwd="lib dir")
            self.nvcc("-dlink", "-cubin", *flags, "-o", "a.cubin")
            self.build("a.cu", "--stamp=stamp", "--depfile=depfile", "--", *flags)
            for name in ("a.cubin", "out/p/a__k.bin"):
                self.assertIn(value.to_bytes(4, "little"), (self.dir / name).read_bytes())
        self.assertIn("libvalue.a", (self.dir / "depfile").read_text())

    def test_threads_in_a_variable_leave_the_slices(self):
        self.write("a.cu", kernel())
        output = self.build("a.cu", "--explain", env={"NVCC_APPEND_FLAGS": "--threads 4"})
        self.assertIn("group 1 of 1", output)

    def test_the_summary_names_sources_that_were_not_sliced(self):
        for name in "ab":
            self.write(f"{name}.cu", kernel())
        for summary in ("2 kernels built", "2 cached"):
            self.assertRegex(
                self.build("a.cu", "b.cu", "--", "-G"),
                summary + ".*\nkbuild: a.cu and 1 other source could not be sliced, because debug",
            )
        self.assertNotIn("sliced", self.build("a.cu", "--whole"))

    def test_a_projects_flag_may_be_the_next_argument(self):
        self.write("a.cu", "__global__ void k(float* x) { x[0] /= x[1]; }")
        self.build("a.cu", "--flag", "--use_fast_math", arch="compute_90")
        self.assertIn(b"div.approx", (self.dir / "out/p/a__k.bin").read_bytes())

    def test_a_projects_architectures_are_the_images_that_nvcc_makes(self):
        self.write("a.cu", kernel())
        for row in (
            "-arch=sm_80",
            "-arch=compute_80",
            "-arch=compute_80 -code=sm_80",
            "-gencode arch=compute_90a,code=sm_90a --generate-code=arch=compute_80,code=[sm_80,compute_80]",
            "-gencode 'arch=compute_86,code=\"sm_86,compute_86\"' -arch=sm_80",
        ):
            plan = self.run_command(NVCC, "--dryrun", "-c", "a.cu", *shlex.split(row))
            images = re.findall(r"kind=(elf|ptx),sm=(\w+)", plan)
            theirs = {{"elf": "sm_", "ptx": "compute_"}[kind] + number for kind, number in images}
            self.kbuild("build", "a.cu", "-o", "out", "-p", "p", "--flag", "SHELL:" + row)
            self.assertEqual({image["arch"] for image in self.kernels()["a::k"]["images"]}, theirs)
        mixed = "--flag=-gencode=arch=compute_80,code=sm_90"
        output = self.kbuild("build", "a.cu", "-o", "out", "-p", "p", mixed, status=2)
        self.assertIn("make sm_90 from compute_80", output)
        self.build("a.cu", mixed)

    def test_a_refused_host_compiler_is_named_with_its_setting(self):
        self.write("a.cu", kernel())
        new = self.script("bin/gcc", f'exec {CXX} -U__GNUC__ -U__clang__ -D__GNUC__=99 "$@"')
        self.env = {k: v for k, v in self.env.items() if k not in ("NVCC_CCBIN", "CUDAHOSTCXX")}
        self.env["PATH"] = f"{new.parent}:{self.env['PATH']}"
        self.assertIn(
            f"{new}, from PATH; name another with CUDAHOSTCXX", self.build("a.cu", status=1)
        )
        self.build("a.cu", env={"CUDAHOSTCXX": CXX})
        self.assertIn(
            "from CUDAHOSTCXX", self.build("a.cu", env={"CUDAHOSTCXX": str(new)}, status=1)
        )
        self.build("a.cu", env={"CUDAHOSTCXX": str(new), "NVCC_CCBIN": CXX})


if __name__ == "__main__":
    unittest.main()
