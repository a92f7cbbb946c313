"""The cache saves work, and is never trusted further than it can be checked."""

import re
import shutil
import subprocess
import unittest

from harness import BACKENDS, CXX, NVCC, Case, kernel, tree

RELEASE = re.findall(rb"release (\d+)\.(\d+)", subprocess.check_output([NVCC, "--version"]))[0]
CAN_PRECOMPILE = tuple(map(int, RELEASE)) >= (12, 8)


class Cache(Case):
    def test_an_edit_runs_ptxas_once_and_rewrites_one_artifact(self):
        loop = "[&] { int s = 0; for (int i = 0; i < *out; ++i) s += out[i] * 3; return s; }()"
        for backend in ("nvrtc", "nvcc"):
            self.write("a.cu", kernel("a", "1") + kernel("b", loop))
            self.build("a.cu", "--backend", backend)
            before = {path: path.stat().st_ino for path in (self.dir / "out/p").iterdir()}
            self.write("a.cu", kernel("a", loop + f" + {len(backend)}") + kernel("b", loop))
            self.build("a.cu", "--backend", backend, "--trace", "trace.json")
            self.assertEqual(len(self.spans("ptxas")), 1)
            self.assertEqual([p.name for p in before if p.stat().st_ino != before[p]], ["a__a.bin"])

    def test_checkouts_share_hits(self):
        self.write("one/a.cu", "#include <v.h>\n" + kernel(value="V"))
        self.write("one/inc/v.h", "#define V 1\n")
        shutil.copytree(self.dir / "one", self.dir / "two")
        for backend in ("nvrtc", "nvcc"):
            self.build("a.cu", "-Iinc", "--backend", backend, cwd="one")
            self.assertIn(
                "0 kernels built, 1 cached",
                self.build("a.cu", "-Iinc", "--backend", backend, cwd="two"),
            )
            self.assert_same_tree("one/out", "two/out")

    @unittest.skipUnless(CAN_PRECOMPILE, "precompiled headers need CUDA 12.8")
    def test_a_precompiled_header_changes_no_byte(self):
        self.write(
            "src/common.h",
            """#include <cub/block/block_scan.cuh>
#include <assert.h>
namespace { __constant__ int bias; }
static __device__ __noinline__ int checked(int x) { assert(x); printf("%d", x); return x + bias; }
""",
        )
        scan = "cub::BlockScan<int, 64>().InclusiveSum(*out, *out); *out = checked(*out);"
        for i in range(3):
            self.write(
                f"src/s{i}.cu",
                f'#include "common.h"\nstatic __global__ void k{i}(int* out) {{ {scan} }}',
            )
        for i in range(3):
            self.build(f"src/s{i}.cu", "--no-cache", "--backend=nvrtc", out="alone")
        # With jobs to spare, some sources do not wait for the header.
        for jobs in ("1", "4"):
            self.build("src", "-j", jobs, "--backend=nvrtc", "--cache-dir", jobs, out=f"out{jobs}")
            self.assert_same_tree(f"out{jobs}", "alone")

    def test_where_addresses_cannot_be_fixed_the_build_is_the_same(self):
        self.write("deny.cpp", 'extern "C" int personality(unsigned p) { return ~p ? -1 : 0; }')
        self.run_command(CXX, "-shared", "-fPIC", "deny.cpp", "-o", "deny.so")
        for value in range(2):
            for i in range(4):
                self.write(f"src/s{i}.cu", "#include <cuda_fp16.h>\n" + kernel(value=value))
            self.build(
                "src", "--backend=nvrtc", "-j2", env={"LD_PRELOAD": str(self.dir / "deny.so")}
            )
            self.build("src", "--backend=nvrtc", "--no-cache", out="expected")
            self.assert_same_tree("out", "expected")
        # No later run could use a precompiled header.
        self.assertLess(max(map(len, tree(self.dir / "cache").values())), 100_000)

    def test_damaged_entries_are_misses(self):
        for backend in BACKENDS:
            shutil.rmtree(self.dir / "cache", ignore_errors=True)
            self.check_damaged_entries("src", "--backend", backend)

    def check_damaged_entries(self, *options):
        for i in range(4):
            self.write(f"src/s{i}.cu", "#include <cuda_fp16.h>\n" + kernel())
        self.build(*options, "--trace", "trace.json", out="expected")
        self.assertEqual(bool(self.spans("precompile")), CAN_PRECOMPILE and "nvrtc" in options)
        entries = sorted((self.dir / "cache/entries").glob("*/*"), key=lambda p: p.stat().st_size)

        def damage(path):
            data = bytearray(path.read_bytes())
            data[len(data) // 2 :] = bytes(byte ^ 0x55 for byte in data[-64:])
            path.write_bytes(data)

        # The largest is the work on the common header, which only an edit brings into use.
        damage(entries[-1])
        self.write("src/s0.cu", "#include <cuda_fp16.h>\n\n" + kernel())
        self.build(*options)
        self.assert_same_tree("out", "expected")
        for entry in (self.dir / "cache/entries").glob("*/*"):
            damage(entry)
        self.assertIn("4 kernels built", self.build(*options))
        self.assert_same_tree("out", "expected")

    def test_an_unwritable_cache_is_one_warning(self):
        self.write("file", "")
        output = self.build(self.write("a.cu", kernel()), "--cache-dir", "file/cache")
        self.assertEqual(output.count("warning: the cache cannot be written"), 1)
        self.assertEqual(self.files(), ["a__k.bin"])

    def test_the_oldest_entries_go_past_the_limit(self):
        self.env["KBUILD_CACHE_SIZE"] = "30K"
        for value in range(12):
            self.build(self.write("a.cu", kernel(value=value)), "--backend=nvrtc")
        self.assertLess(sum(map(len, tree(self.dir / "cache").values())), 31 * 1024)
        self.assertIn("1 cached", self.build("a.cu", "--backend=nvrtc"))
        self.write("a.cu", kernel(value=0))
        self.assertIn("1 kernel built", self.build("a.cu", "--backend=nvrtc"))

    def test_clear_removes_only_its_own_entries(self):
        self.build(self.write("a.cu", kernel()))
        self.assertRegex(self.kbuild("cache", "stats"), r"entries  [1-9]")
        theirs = [
            "notes.txt",
            f"entries/ab/ab{'0' * 30}-12345678",
            "work/kbuild-work-1-2-12345678/x",
        ]
        for name in theirs:
            self.write(f"cache/{name}", "mine")
        self.kbuild("cache", "clear")
        self.assertCountEqual(tree(self.dir / "cache"), theirs)
        self.assertIn("entries  0", self.kbuild("cache", "stats"))


if __name__ == "__main__":
    unittest.main()
