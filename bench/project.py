"""What the benchmarks on other people's projects share: their arguments, and running both tools."""

import argparse
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
Command = list[str]


@dataclass(frozen=True)
class Run:
    succeeded: bool
    output: str
    processor: float  # seconds, with all its children
    wall: float
    memory: int  # bytes, of its largest process


def run(command: Command, folder: Path | None = None) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    processor = usage.ru_utime + usage.ru_stime
    return Run(status == 0, output, processor, time.perf_counter() - start, usage.ru_maxrss * 1024)


def kernel_bodies(text: str) -> list[int]:
    """The offset after the opening brace of each."""
    bodies = []
    for match in re.finditer(r"^[^/\n]*\b__global__\b", text, re.M):
        depth = 0
        for at in range(match.end(), len(text)):
            depth += (text[at] == "(") - (text[at] == ")")
            if depth == 0 and text[at] in ";{":
                bodies += [at + 1] * (text[at] == "{")
                break
    return bodies


def checked(result: Run) -> Run:
    if not result.succeeded:
        raise SystemExit(result.output)
    return result


@dataclass(frozen=True)
class Project:
    tool: Path
    root: Path
    sources: list[Path]
    flags: list[str]
    arch: str
    jobs: int

    def nvcc(self, source: Path, output: Path, kind: str = "sm") -> Run:
        mode = ["-cubin" if kind == "sm" else "-ptx", f"-arch={kind}_{self.arch}"]
        return run(["nvcc", *mode, *self.flags, str(source), "-o", str(output)])

    def kbuild(self, sources: list[Path], work: Path, *options: str, kind: str = "sm") -> Run:
        """Builds into WORK/out, with its cache in WORK/cache."""
        places = ["--root", self.root, "-o", work / "out", "--cache-dir", work / "cache"]
        command = [self.tool, "build", *sources, *places, "-p", "p", f"-j{self.jobs}", *options]
        return run([*map(str, command), "--arch", f"{kind}_{self.arch}", "--", *self.flags])


def parse(parser: argparse.ArgumentParser) -> tuple[Project, argparse.Namespace]:
    """Adds the arguments that name a project. Those after `--` are nvcc's flags."""
    parser.add_argument("sources", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth source")
    parser.add_argument("--arch", default="90")
    parser.add_argument("--jobs", type=int, default=0, help="for kbuild; the default is its own")
    parser.add_argument("--kbuild", type=Path, default=HERE.parent / "build/default/bin/kbuild")
    arguments = [*sys.argv[1:], "--"]
    dashes = arguments.index("--")
    options = parser.parse_args(arguments[:dashes])
    places = [place.resolve() for place in options.sources]
    found = [path for place in places for path in sorted(place.rglob("*.cu")) or [place]]
    root = Path(os.path.commonpath([path.parent for path in found]))
    flags = arguments[dashes + 1 : -1]
    tool = options.kbuild.resolve()
    return Project(tool, root, found[:: options.every], flags, options.arch, options.jobs), options
