"""What the tests of `kbuild nvcc` share."""

import re
import shutil
import struct
from collections import namedtuple

from cubins import SYMBOLS, sections_of, text_at
from harness import CXX, KBUILD, NVCC, SOURCES, Case

LAUNCHED = SOURCES / "launched"
Run = namedtuple("Run", "status messages explanation")
Program = namedtuple("Program", "registered launches code modules")


def heavy(name, value=1):
    """A kernel that is worth a group and a module of its own."""
    steps = "".join(f"x = __sinf(x) * {i} + {value}; " for i in range(500))
    return f"__global__ void {name}(float* p) {{ float x = *p; {steps} *p = x; }}\n"


def without_ids(name):
    """nvcc's names for unnamed namespaces have an id of the file."""
    while found := re.search(r"(\d\d?)_(GLOBAL__N|INTERNAL)", name):
        name = name[: found.start()] + "<unnamed>" + name[found.end(1) + int(found[1]) :]
    return name


def cubins_in(fatbin):
    at = 16
    while at < len(fatbin):
        header, size = struct.unpack_from("<IQ", fatbin, at + 4)
        if fatbin.startswith(b"\x7fELF", at + header):
            yield struct.unpack_from("<I", fatbin, at + 28)[0], fatbin[at + header :][:size]
        at += header + size


def names_in(cubin):
    names, headers, contents = sections_of(cubin)
    table = next(content for header, content in zip(headers, contents) if header[1] == SYMBOLS)
    strings = contents[names.index(".strtab")]
    return {text_at(strings, name) for name, at in struct.iter_unpack("<I2xH16x", table) if at}


def code_in(cubin):
    names, _, contents = sections_of(cubin)
    return {name[6:]: code for name, code in zip(names, contents) if name.startswith(".text.")}


class LauncherCase(Case):
    def attempt(self, *command, **options):
        process = self.start(*command, **options)
        output = process.communicate()[0]
        explanation = "".join(
            re.findall(r"^kbuild: (?!warning).*\n(?:  \S.*\n)*", output, re.M)[:1]
        )
        return Run(process.returncode, output.replace(explanation, ""), explanation)

    def launch(self, *arguments, env=None, **options):
        env = {"KBUILD_EXPLAIN": "1", **(env or {})}
        return self.attempt(KBUILD, NVCC, *arguments, env=env, **options)

    def compile(self, *arguments, level="in slices", **options):
        """Gives the explanation."""
        run = self.launch(*arguments, **options)
        self.assertEqual(run.status, 0, run)
        self.assertIn(": " + level, run.explanation.partition("\n")[0])
        return run.explanation

    def assert_as_clean(self, *arguments, output="a.o", **options):
        """The output is what an empty cache gives."""
        before = (self.dir / output).read_bytes()
        shutil.rmtree(self.dir / "empty", ignore_errors=True)
        env = {"KBUILD_CACHE_DIR": str(self.dir / "empty")}
        self.assertEqual(self.launch(*arguments, env=env, **options).status, 0)
        self.assertTrue((self.dir / output).read_bytes() == before)

    def program(self, *objects, runs_main=True):
        """Links objects with a stand-in for the runtime, and checks that each name that they
        register is in the cubins of its module."""
        if not (self.dir / "runtime.o").exists():
            self.run_command(CXX, "-w", "-fPIC", "-xc", "-c", LAUNCHED / "runtime.c")
        flags = [] if runs_main else ["-no-pie", "-Wl,--unresolved-symbols=ignore-all,--wrap=main"]
        if not runs_main:
            flags.append(self.write("main.cpp", 'extern "C" int __wrap_main() { return 0; }'))
        self.run_command(CXX, *objects, "runtime.o", *flags, "-o", "program")
        for old in self.dir.glob("*.fatbin"):
            old.unlink()
        lines = [line.split() for line in self.run_command("./program").splitlines()]
        modules = {p.stem: list(cubins_in(p.read_bytes())) for p in self.dir.glob("*.fatbin")}
        self.assertCountEqual([line[1] for line in lines if line[0] == "unregister"], modules)
        registered, code = [], {}
        for _, module, kind, name in (line for line in lines if line[0] == "register"):
            registered.append((kind, without_ids(name)))
            for arch, cubin in modules[module]:
                self.assertIn(name, names_in(cubin))
                if kind == "kernel":
                    code.setdefault((arch, without_ids(name)), set()).add(code_in(cubin)[name])
        launches = [without_ids(line[1]) for line in lines if line[0] == "launch"]
        return Program(sorted(registered), launches, code, len(modules))
