"""Holds NVRTC, with its prelude and the scan, against nvcc, so that a new toolkit's differences show."""

import re
import unittest

from harness import BACKENDS, NVCC, PROJECT, Case, kernel

STAND_INS = PROJECT / "tools/kbuild/headers/nvrtc"
INCLUDES = "".join(f"#include <{p.name}>\n" for p in sorted(STAND_INS.glob("[!k]*")))
UNARY = """abs acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc erfcinv erfcx erfinv
exp exp10 exp2 expm1 fabs floor ilogb isfinite isinf isnan j0 j1 lgamma llrint llround log log10
log1p log2 logb lrint lround nearbyint normcdf rcbrt rint round rsqrt signbit sin sinh sinpi sqrt tan
tanh tgamma trunc y0 y1""".split()
BINARY = (
    "atan2 copysign fdim fmax fmin fmod hypot ldexp max min nextafter pow remainder scalbn".split()
)
NUMBERS = ("1.0f", "1.0", "1", "1L", "1U")
TYPES = """size_t ptrdiff_t wchar_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t
intptr_t uintptr_t intmax_t uintmax_t ushort uint ulong clock_t char""".split()

TEXT = "#define TEXT(...) #__VA_ARGS__\n#define EXPANDED(x) sizeof(TEXT(x))\n"
# Declarations, and a constant that shows how they were read.
EXTENSIONS = (
    ("struct E {}; struct S { [[no_unique_address]] E e; int x; };", "sizeof(S)"),
    ("struct [[gnu::aligned(32)]] S { int x; };", "sizeof(S)"),
    ("#define WITH(x) [[x]]\nstruct WITH(gnu::packed) S { char c; int x; };", "sizeof(S)"),
    ("typedef struct { char c; int x; } __attribute__((packed)) S;", "sizeof(S)"),
    ("struct S { int x; } __attribute__((aligned(32)));", "sizeof(S)"),
    ("struct S { int x; } __align__(32);", "sizeof(S)"),
    ("#define WIDE __align__(32)\nstruct S { int x; } WIDE;", "sizeof(S)"),
    ("struct __align__(32) S { int x; };", "sizeof(S)"),
    ("struct __align__(8) S { float4 x; };", "alignof(S)"),
    (
        "#pragma pack(1)\nstruct S { char a : 3; int b : 31; char c : 7; long d : 60; };",
        "sizeof(S)",
    ),
    ("constexpr int v = 1  // goes on \\ \n+ 1\n;", "v"),
    ("struct B { int a = 1; char b; }; struct S : B { char c; };", "sizeof(S)"),
    ('#define V 1\n#pragma push_macro("V")\n#undef V\n#define V 2\n#pragma pop_macro("V")', "V"),
    (TEXT + "#define F(a, ...) TEXT(a __VA_OPT__(,))", "sizeof(F(1))"),
    (TEXT, "EXPANDED(__COUNTER__)"),
    ("enum E { a };", "__underlying_type(E)(-1)"),
    ("", "sizeof(NULL)"),
    ("", r"'\e'"),
    ("", r'sizeof("\u00e9")'),
    (TEXT + "#define F(a, ...) TEXT(a, ##__VA_ARGS__)", "sizeof(F(1, ))"),
    ("", 'sizeof(u"\u00e9")'),
    (
        "#if __CUDACC_VER_MAJOR__ >= 13\n#include <cuda/std/ranges>\n"
        "using S = cuda::std::ranges::subrange<int*>;\n#else\nusing S = int;\n#endif",
        "sizeof(S)",
    ),
)


class Dialect(Case):
    def answers(self, backend, questions):
        """Each question is template arguments; its answer is their mangling, if it compiles."""
        asked = dict(enumerate(questions))
        while True:
            lines = (
                f'#line {i + 1} "question"\ntemplate __global__ void k<{i}, {q}>();\n'
                for i, q in asked.items()
            )
            self.write(
                "a.cu",
                INCLUDES + "template <long long> struct Value;\n"
                "template <int, class...> __global__ void k() {}\n" + "".join(lines),
            )
            process = self.start(
                self.env["KBUILD"],
                "build",
                "a.cu",
                "-o",
                "out",
                "-p",
                "p",
                "--arch=compute_90",
                "--backend",
                backend,
            )
            output = process.communicate()[0]
            if process.returncode == 0:
                break
            refused = {int(line) - 1 for line in re.findall(r"question:(\d+).*error", output)}
            self.assertTrue(refused, output)
            asked = {i: question for i, question in asked.items() if i not in refused}
        symbols = (item["images"][0]["symbol"] for item in self.kernels().values())
        return {
            asked[int(i)]: rest for i, rest in re.findall(r"_Z1kILi(\d+)E(\w+)", " ".join(symbols))
        }

    def differing(self, questions):
        """Those that compile under both, to different answers. A refusal only falls back."""
        fast, slow = (self.answers(backend, questions) for backend in BACKENDS)
        self.assertGreater(len(fast), len(questions) / 3)
        return [
            question for question in fast if fast[question] != slow.get(question, fast[question])
        ]

    def backends_for(self, sources):
        for i, text in enumerate(sources):
            self.write(f"scanned/s{i}.cu", text + "\n" + kernel())
        self.build("scanned", arch="compute_90", out="chosen")
        found = self.kernels("chosen")
        return {text: found[f"s{i}::k"]["backend"] for i, text in enumerate(sources)}

    def assert_all_select_nvcc(self, sources):
        self.assertEqual(
            [text for text, backend in self.backends_for(sources).items() if backend != "nvcc"], []
        )

    def test_every_function_whose_overloads_differ_selects_nvcc(self):
        calls = [f"{name}({a})" for name in UNARY for a in NUMBERS]
        calls += [f"{name}({a}, {b})" for name in BINARY for a in NUMBERS for b in NUMBERS]
        calls += [f"fma({a}, 1.0f, {b})" for a in NUMBERS for b in NUMBERS]
        different = self.differing(
            [f"decltype({scope}{call})" for call in calls for scope in ("", "std::")]
        )
        self.assertIn("decltype(pow(1.0f, 1))", different)
        names = {re.findall(r"(\w+)\(", question)[1] for question in different}
        self.assert_all_select_nvcc([f"#define CALL {name}" for name in sorted(names)])

    def test_types_and_constants_are_the_same(self):
        text = "".join(path.read_text() for path in STAND_INS.iterdir())
        questions = [f"{name}, Value<sizeof({name})>, Value<({name}(-1) < 0)>" for name in TYPES]
        for name in set(re.findall(r"#define (\w+) ", text)):
            is_real = re.match(r"M_|HUGE|INFINITY|NAN|(FLT|DBL)_(MIN|MAX|EPSILON)$", name)
            if not is_real:
                questions.append(f"decltype({name}), Value<(long long){name}>")
            else:
                scale = "1e-290" if name == "DBL_MAX" else "1e-20" if name == "FLT_MAX" else "1e18"
                is_number = not re.match("HUGE|INF|NAN", name)
                questions.append(
                    f"decltype({name})" + f", Value<(long long)({name} * {scale})>" * is_number
                )
        self.assertEqual(self.differing(questions), [])

    def test_every_macro_that_only_nvcc_defines_selects_it_when_tested(self):
        self.write("empty.cu", INCLUDES)
        listing = self.run_command(NVCC, "-E", "-arch=sm_90", "-Xcompiler=-dM", "empty.cu")
        macros = set(re.findall(r"^#define (\w+)", listing, re.M))
        tests = "".join(f"#ifndef {macro}\n{kernel('lacks' + macro)}#endif\n" for macro in macros)
        self.build(self.write("a.cu", INCLUDES + tests), "--backend", "nvrtc", arch="compute_90")
        lacking = {name.removeprefix("a::lacks") for name in self.kernels()}
        self.assertLessEqual({"__NVCC__", "__GNUC__", "__linux__"}, lacking)
        # One of each family, as each costs a run of nvcc, and all that the scan trusts by name.
        trusted = set(
            re.findall(r'"(_\w+)"', (PROJECT / "tools/kbuild/scan/dialect.cpp").read_text())
        )
        sample = {macro[0]: macro for macro in sorted(lacking)}.values()
        self.assert_all_select_nvcc(
            [f"#ifdef {m}\n#endif" for m in {*sample, *(trusted & lacking)}]
        )

    def test_the_host_compilers_extensions_keep_their_meaning(self):
        for i, (declarations, constant) in enumerate(EXTENSIONS):
            self.write(
                f"src/s{i}.cu",
                f"{declarations}\ntemplate <long> __global__ void k() {{}}\n"
                f"template __global__ void k<{constant}>();\n",
            )
        names = {}
        for backend in ("auto", *BACKENDS):
            self.build("src", "--backend", backend, "--", "-w", arch="compute_90", out=backend)
            names[backend] = list(self.kernels(backend))
        self.assertEqual(names["auto"], names["nvcc"])
        self.assertNotEqual(names["nvrtc"], names["nvcc"])

    def test_ndebug_holds_from_a_flag_and_from_the_source(self):
        for directive, flag, asserts in (
            ("", "-UNDEBUG", True),
            ("", "-DNDEBUG", False),
            ("#define NDEBUG", "-UNDEBUG", False),
            ("#undef NDEBUG", "-DNDEBUG", True),
        ):
            body = "__global__ void k(int x) { assert(x); }"
            self.write("a.cu", f"{directive}\n#include <assert.h>\n{body}")
            self.build("a.cu", flag, arch="compute_90")
            self.assertEqual(b"__assertfail" in (self.dir / "out/p/a__k.bin").read_bytes(), asserts)
            self.assertEqual(self.kernels()["a::k"]["backend"], "nvcc" if directive else "nvrtc")

    def test_doubt_is_found_through_macros_and_headers(self):
        self.write("scanned/deep.h", "#if IS_FAST\n#endif\n")
        self.assert_all_select_nvcc(
            [
                '#define IS_FAST __CUDACC_RTC__\n#include "deep.h"',
                "#if __has_include(<vector>)\n#endif",
                "#include <cuda/std/type_traits>\n#include <stdint.h>\nconstexpr bool b = cuda::std::is_same<int64_t, long>::value;",
            ]
        )

    def test_harmless_text_stays_on_the_fast_path(self):
        harmless = [
            "#ifndef TILE\n#define TILE 4\n#endif",
            "#if __CUDA_ARCH__ >= 800\n#endif",
            "// pow <<< __GNUC__",
            '#define UNROLL _Pragma("unroll 4")\n#pragma nv_diag_suppress 177',
            "struct [[nodiscard]] alignas(8) S {}; struct __align__(16) T {};",
            "extern __shared__ __align__(sizeof(double)) char bytes[];",
            INCLUDES,
            INCLUDES + "#include <cuda/std/limits>\n#include <cuda_fp16.h>",
        ]
        self.assertEqual(self.backends_for(harmless), dict.fromkeys(harmless, "nvrtc"))


if __name__ == "__main__":
    unittest.main()
