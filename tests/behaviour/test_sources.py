"""Sources that nvcc compiles give one named, typed artifact per kernel."""

import re
import shutil
import unittest

from harness import BACKENDS, NVCC, PROJECT, SOURCES, Case, kernel, tree, types

SIGNATURES = {
    "names": {
        "anonymous": "i32*",
        "from_header": "i32*",
        "internal": "i32*",
        "outer::inner::nested": "i32*",
        "outer::inner::unmangled": "const f64*, i64*",
        "overloaded_const_f32_ptr_f32_ptr": "const f32*, f32*",
        "overloaded_i32_ptr": "i32*",
        "overloaded_void": "",
        "stamped_five": "i32*",
        "stamped_six": "i32*",
    },
    "templates": {
        "dependent_f32": "const Cell*, f64*",
        "mapped_halve": "f32*",
        "ordered_Order_1_true": "i32*",
        "shifted_f32_2": "f32*",
        "shifted_i32_4": "i32*",
        "shifted_i32_neg4": "i32*",
        "store_i32": "i32, i32*",
        "store_i32_ptr": "i32*, i32**",
        "total": "f32*",
        "total_i32_f32": "f32*, i32, f32",
    },
    "stamped-ops": {
        "radians_bf16": "u64, const bf16*, bf16*",
        "radians_f32": "u64, const f32*, f32*",
        "radians_i64": "u64, const i64*, i64*",
    },
    "dispatch": {"apply": "f32(*)(f32), f32*"},
    "layouts": {"lookup": "Table, i32, i32*", "padded": "i32, Pair, i16, Tag, Mode, bool, f64*"},
}
NEED_NVCC = {
    "parameters": {
        "indirect": "const f32* const*, f32(*)[4], void*, Opaque*",
        "largest": "i8*, Largest",
        "mapped": "i32, CUtensorMap_st, const void**",
        "narrow": "f16, bf16, const f8e4m3*, f8e5m2*",
        "textured": "u64, f32*",
        "vectors": "float3, int2, uchar4*, __half2*",
    },
    "host_launched": {"ramp_f32_1": "f32*", "ramp_i32_4": "i32*"},
    "thrust_host": {"increment": "i32*"},
    "library_types": {"conjugate": "thrust::complex<f32>*"},
    "dialect": {"dialect": "f32, i32, i32*"},
}


def assembler_report(log):
    """Registers and static shared bytes by symbol, from what ptxas -v says."""
    found = re.findall(
        r"Compiling entry function '(\w+)'.*?Used (\d+) registers([^\n]*)", log, re.S
    )
    return {
        symbol: (int(registers), int((re.findall(r"(\d+) bytes smem", rest) or [0])[0]))
        for symbol, registers, rest in found
    }


def stable(symbol):
    """Without the name of an anonymous namespace, which holds an id of the run."""
    found = re.search(r"(\d+)_GLOBAL__N_", symbol)
    return symbol[: found.start()] + symbol[found.end(1) + int(found[1]) :] if found else symbol


def parameter_sizes(ptx):
    sizes = {}
    for symbol, params in re.findall(r"\.entry (\w+)\(([^)]*)\)", ptx):
        found = re.findall(r"\.[busf](\d+) [^,\[]*(?:\[(\d+)\])?", params)
        sizes[symbol] = [int(bits) // 8 * int(count or 1) for bits, count in found]
    return sizes


class Finding(Case):
    def check_signatures(self, table, *options):
        self.build(*(SOURCES / f"{name}.cu" for name in table), *options, arch="sm_80,sm_90")
        expected = {
            f"{source.replace('-', '_')}::{name}": text
            for source, kernels in table.items()
            for name, text in kernels.items()
        }
        found = self.kernels()
        self.assertEqual({name: types(item) for name, item in found.items()}, expected)
        return found

    def test_both_back_ends_give_the_same_names_types_and_layouts(self):
        for backend in BACKENDS:
            found = self.check_signatures(SIGNATURES, "--backend", backend)
            offsets = [param["offset"] for param in found["layouts::padded"]["params"]]
            self.assertEqual(offsets, [0, 16, 32, 34, 35, 36, 40])
            self.assertEqual(found["layouts::lookup"]["params"][0]["size"], 32000)
            self.assertEqual(found["templates::dependent_f32"]["params"][0]["element_size"], 16)
            images = found["stamped_ops::radians_bf16"]["images"]
            self.assertEqual([image["arch"] for image in images], ["sm_90"])

    def test_sources_may_have_host_code_and_use_libraries(self):
        found = self.check_signatures(NEED_NVCC)
        self.assertEqual({item["backend"] for item in found.values()}, {"nvcc"})

    def test_bounds_and_shared_variables_are_recorded(self):
        self.build(*(SOURCES / f"{n}.cu" for n in ("stamped-ops", "behaviours", "shared_state")))
        found = self.kernels()
        bounded = found["behaviours::bounded"]["images"][0]
        self.assertEqual(
            [bounded[k] for k in ("max_threads", "min_blocks", "shared_bytes")], [128, 2, 384]
        )
        self.assertEqual(found["behaviours::clustered"]["images"][0]["cluster"], [2, 1, 1])
        self.assertEqual(
            found["shared_state::count"]["unit"], found["shared_state::report"]["unit"]
        )
        self.assertEqual(found["shared_state::unrelated"]["variables"], [])

    def test_a_namespace_called_cuda_or_nv_is_still_the_users(self):
        spaces = ("cuda", "cuda::detail", "nv", "nv::render")
        body = "static __device__ int n;" + kernel("put", "++n") + kernel("get", "n")
        self.write(
            "a.cu",
            "#include <cub/block/block_reduce.cuh>\n#include <cuda/std/complex>\n"
            + "".join(f"namespace {space} {{ {body} }}\n" for space in spaces),
        )
        for flags in (["--backend=nvrtc"], [], ["-DCUB_WRAPPED_NAMESPACE=wrapped"]):
            self.build("a.cu", *flags)
            found = self.kernels()
            self.assertEqual(len(found), 2 * len(spaces), list(found))
            for space in spaces:
                put, get = found[f"a::{space}::put"], found[f"a::{space}::get"]
                self.assertEqual(put["unit"], get["unit"])
                self.assertEqual([item["name"] for item in get["variables"]], [f"{space}::n"])

    def test_every_source_agrees_with_plain_nvcc(self):
        # Plain nvcc does not make the instances that annotations ask for.
        annotated = {
            SOURCES / f"{name}.cu" for name in "annotated families grids operators saved".split()
        }
        sources = sorted(set(SOURCES.glob("*.cu")) - annotated)
        self.build(*sources, out="auto")
        self.build(*sources, "--whole", out="whole")
        built = {out: self.kernels(out).values() for out in ("auto", "whole")}
        for source in sources:
            flags = [
                "-arch=sm_90",
                "-Xptxas=-v",
                "--keep",
                f"-I{PROJECT}/tools/kbuild/headers/include",
            ]
            log = self.run_command(NVCC, "-cubin", *flags, source)
            sizes = parameter_sizes((self.dir / f"{source.stem}.ptx").read_text())
            expected = [
                (stable(symbol), sizes[symbol], shared, registers)
                for symbol, (registers, shared) in assembler_report(log).items()
                if not re.match(r"_ZN(3cub|6thrust)", symbol)
            ]
            self.assertTrue(expected)
            for out in built:
                ours = [
                    (
                        stable(image["symbol"]),
                        [p["size"] for p in item["params"]],
                        image["shared_bytes"],
                        image["registers"],
                    )
                    for item in built[out]
                    if item["source"] == source.name
                    for image in item["images"]
                ]
                with self.subTest(source=source.name, backend=out):
                    self.assertCountEqual(ours, expected)

    def test_artifacts_do_not_depend_on_the_folder_or_the_jobs(self):
        names = ("names.cu", "behaviours.cu", "annotated.cu", "host_launched.cu")
        for folder, jobs in (("first", "1"), ("an other/place", "7")):
            shutil.copytree(SOURCES, self.dir / folder)
            for backend in BACKENDS:
                paths = (
                    self.dir / folder / name for name in names[: 3 if backend == "nvrtc" else 4]
                )
                self.build(
                    *paths,
                    "--backend",
                    backend,
                    "-j",
                    jobs,
                    "--no-cache",
                    arch="90",
                    out=f"{jobs}/{backend}",
                )
        self.assert_same_tree("1", "7")
        self.assertNotIn(bytes(self.dir), b"".join(tree(self.dir / "1").values()))

    def test_exports_instantiate_templates_in_the_source_that_has_them(self):
        for backend in BACKENDS:
            self.build(
                SOURCES / "failing/no_kernels.cu",
                self.write("other.txt", kernel()),
                "--backend",
                backend,
                "--export",
                "zero=never_instantiated<short>",
                "--export",
                "never_instantiated<float2>",
            )
            self.assertEqual(
                list(self.kernels()),
                ["no_kernels::never_instantiated_float2", "no_kernels::zero", "other::k"],
            )
        output = self.build(SOURCES / "templates.cu", "--export", "x=shifted<flaot>", status=1)
        self.assertIn('--export:1: error: identifier "flaot" is undefined', output)

    def test_an_export_passes_over_a_plain_kernel_of_its_templates_name(self):
        template = self.write("a.cu", "template <class T> __global__ void k(T*) {}")
        plain = self.write("b.cu", "#include <cstdint>\n__global__ void k() {}")
        self.build(template, plain, "--export", "k<int>", "--family", "f=k<T> select(T: float)")
        self.assertEqual(list(self.kernels()), ["a::f_f32", "a::k_i32", "b::k"])

    def test_modules_are_named_by_their_path_below_the_root(self):
        self.write("src/nn/attention.cu", kernel())
        self.build("src", out="a")
        self.build("src/nn/attention.cu", "--root", ".", out="b")
        self.assertEqual(
            [*self.kernels("a"), *self.kernels("b")], ["nn::attention::k", "src::nn::attention::k"]
        )


class Architectures(Case):
    def test_an_over_aligned_parameter_is_one_kernel_everywhere(self):
        known = self.run_command(NVCC, "--list-gpu-code").split()
        archs = [arch for arch in ("sm_100", "sm_90", "sm_80") if arch in known]
        self.build(SOURCES / "over_aligned.cu", arch=",".join(archs))
        self.assertEqual([i["arch"] for i in self.kernels()["over_aligned::pick"]["images"]], archs)

    def test_all_is_every_architecture_of_the_toolkit(self):
        self.build(self.write("a.cu", kernel()), arch="all,90a")
        built = {image["arch"] for image in self.kernels()["a::k"]["images"]}
        self.assertLessEqual({*self.run_command(NVCC, "--list-gpu-code").split(), "sm_90a"}, built)

    def test_a_signature_that_differs_is_an_error(self):
        self.write("a.cu", "struct S { char c[__CUDA_ARCH__]; };\n__global__ void k(S) {}")
        self.assertIn("differs between architectures", self.build("a.cu", arch="80,90", status=1))


class Failures(Case):
    def test_an_error_is_shown_once_and_by_the_loader_and_stops_nothing_else(self):
        self.write("src/good.cu", kernel())
        for backend in BACKENDS:
            self.write("src/broken.cu", kernel("scale"))
            self.build("src", "--backend", backend)
            shutil.copy(SOURCES / "failing/broken.cu", self.dir / "src")
            output = self.build("src", "--backend", backend, arch="80,90", status=1)
            self.assertEqual(
                output.count('src/broken.cu:3:22: error: identifier "alpha"'), 1, output
            )
            self.assertEqual(self.files(), ["broken.failed", "good__k.bin"])
            report = self.kbuild("run", "out/p/broken__scale.bin", status=1)
            for part in (
                "cannot load p::broken::scale: broken.cu failed to compile for sm_80, sm_90",
                "y[i] *= alpha;",
                "rebuild with: cd ",
            ):
                self.assertIn(part, report)

    def test_a_wrong_contract_is_an_error_at_its_line(self):
        self.write("a.cu", f'#include <kbuild/kernel.cuh>\n{kernel()}KBUILD_KERNEL(k, "(out[n])");')
        for backend in BACKENDS:
            output = self.build("a.cu", "--backend", backend, status=1)
            self.assertIn("a.cu:3: error: in the contract of k: 'n' is not a parameter", output)

    def test_annotations_are_nothing_to_another_build(self):
        headers = SOURCES.parents[1] / "tools/kbuild/headers/include"
        self.run_command(
            NVCC, "-ptx", "-Werror=all-warnings", "-I", headers, SOURCES / "annotated.cu"
        )
        self.assertNotIn("kbuild", (self.dir / "annotated.ptx").read_text())

    def test_no_kernel_is_an_error_alone_and_a_warning_among_others(self):
        source = SOURCES / "failing/no_kernels.cu"
        self.assertRegex(self.build(source, status=1), "error: no kernel was found.*--export")
        self.assertIn("warning: no kernel", self.build(source, self.write("a.cu", kernel())))

    def test_kernels_that_map_to_one_file_are_both_refused(self):
        self.assertRegex(
            self.build(SOURCES / "failing/collide", status=1), r"a/b\.cu and .*a__b\.cu"
        )
        self.assertEqual([name for name in self.files() if name.endswith(".bin")], [])
        self.write("a.cu", kernel("b__c") + f"namespace b {{ {kernel('c')} }}")
        self.build("a.cu", out="within", status=1)
        self.assertEqual(self.kbuild("inspect", "within", status=1).count("would both be"), 1)


class SavedFiles(Case):
    HEADER = b'#pragma once\n#include "value.h"\n#define TWICE(x) \\\n  (2 * (x))\n'
    SOURCE = b'#include "inc/twice.h"\n// comment\n' + kernel(value="TWICE(VALUE)").encode()

    def build_saved(self, folder, save, *options, **more):
        self.write(f"{folder}/a.cu", save(self.SOURCE))
        self.write(f"{folder}/inc/twice.h", save(self.HEADER))
        self.write(f"{folder}/inc/value.h", save(b"#define VALUE 3\n"))
        return self.build(f"{folder}/a.cu", "-I", folder, *options, "--no-cache", "--prune", **more)

    def test_however_it_is_saved_a_file_gives_the_same_kernel(self):
        ways = {
            "crlf": lambda text: text.replace(b"\n", b"\r\n"),
            "mark": lambda text: b"\xef\xbb\xbf" + text,
            "unended": bytes.rstrip,
            "latin": lambda text: text.replace(b"comment", b"caf\xe9"),
            "sp ace #1 $HOME `id` caf\u00e9, 'q\"": bytes,
        }
        for backend in BACKENDS:
            self.build_saved("clean", bytes, "--backend", backend, out="expected")
            for folder, save in ways.items():
                with self.subTest(way=folder, backend=backend):
                    self.build_saved(folder, save, "--backend", backend)
                    self.assert_same_tree("out", "expected")

    def test_lines_may_end_in_cr_alone(self):
        self.build_saved("clean", bytes, "--backend", "nvcc", out="expected")
        self.build_saved("old", lambda text: text.replace(b"\n", b"\r"))
        self.assert_same_tree("out", "expected")

    def test_a_source_may_have_an_odd_name(self):
        for backend in BACKENDS:
            self.build(self.write("caf\u00e9 #$1.cu", kernel()), "--backend", backend)
            self.assertEqual(self.kernels()["caf____1::k"]["source"], "caf\u00e9 #$1.cu")

    def test_wide_text_is_named_as_the_cause(self):
        output = self.build_saved("wide", lambda text: text.decode().encode("utf-16"), status=1)
        self.assertIn("wide/a.cu is UTF-16", output)
        self.write("wide/a.cu", self.SOURCE)
        self.assertIn("twice.h is UTF-16", self.build("wide/a.cu", status=1))


if __name__ == "__main__":
    unittest.main()
