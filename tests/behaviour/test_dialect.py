"""Holds NVRTC's stand-in headers against the real ones that nvcc reads."""

import re
import unittest

from harness import BACKENDS, PROJECT, Case

STAND_INS = PROJECT / "tools/kbuild/backend/nvrtc/headers"
INCLUDES = "".join(f"#include <{p.name}>\n" for p in sorted(STAND_INS.glob("[!k]*")))
TYPES = """size_t ptrdiff_t wchar_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t
intptr_t uintptr_t intmax_t uintmax_t ushort uint ulong clock_t char""".split()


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
        """Those that compile under both, to different answers."""
        fast, slow = (self.answers(backend, questions) for backend in BACKENDS)
        self.assertGreater(len(fast), len(questions) / 3)
        return [
            question for question in fast if fast[question] != slow.get(question, fast[question])
        ]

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

    def test_ndebug_holds_from_a_flag_and_from_the_source(self):
        for directive, flag, asserts in (
            ("", "-UNDEBUG", True),
            ("", "-DNDEBUG", False),
            ("#define NDEBUG", "-UNDEBUG", False),
            ("#undef NDEBUG", "-DNDEBUG", True),
        ):
            body = "__global__ void k(int x) { assert(x); }"
            self.write("a.cu", f"{directive}\n#include <assert.h>\n{body}")
            self.build("a.cu", flag, "--backend=nvrtc", arch="compute_90")
            self.assertEqual(b"__assertfail" in (self.dir / "out/p/a__k.bin").read_bytes(), asserts)


if __name__ == "__main__":
    unittest.main()
