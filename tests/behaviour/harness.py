"""What the behaviour tests share. CTest sets the environment that they read."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
SOURCES = PROJECT / "tests/sources"
KBUILD = os.environ["KBUILD"]
NVCC = Path(os.environ["NVCC"]).resolve()
CMAKE = os.environ["CMAKE"]
CXX = os.environ["CXX"]
FAKE_GPU = {"LD_LIBRARY_PATH": os.environ["FAKE_DRIVER_DIR"]}
NO_GPU = {**FAKE_GPU, "FAKE_CUDA_DEVICES": ""}
STRESS = "KBUILD_STRESS" in os.environ
SANITIZED = bool(os.environ.get("SANITIZERS"))
BACKENDS = ("nvrtc", "nvcc")


def kernel(name="k", value="1"):
    return f"__global__ void {name}(int* out) {{ *out = {value}; }}\n"


def tree(folder):
    """Without the note of where the sources are, which differs between checkouts."""
    files = (p for p in folder.rglob("*") if p.is_file() and ".kbuild-origins" not in p.name)
    return {str(p.relative_to(folder)): p.read_bytes() for p in files}


class Case(unittest.TestCase):
    """Each test works in a folder of its own, with its own cache and temporary files."""

    maxDiff = None

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(prefix="kbuild-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.dir)
        (self.dir / "tmp").mkdir()
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith("KBUILD_REMOTE")},
            "KBUILD_CACHE_DIR": str(self.dir / "cache"),
            "TMPDIR": str(self.dir / "tmp"),
            "CUDA_HOME": str(NVCC.parents[1]),
        }

    def write(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def script(self, name, body):
        path = self.write(name, "#!/bin/sh\n" + body + "\n")
        path.chmod(0o755)
        return path

    def start(self, *command, env=None, cwd=".", **options):
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.dir / cwd,
            env={**self.env, **(env or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options},
            errors="replace",
        )

    def run_command(self, *command, status=0, **options):
        """Gives the output. A status of None stands for any failure."""
        process = self.start(*command, **options)
        output = process.communicate()[0]
        if status is None:
            self.assertNotEqual(process.returncode, 0, output)
        else:
            self.assertEqual(process.returncode, status, output)
        return output

    def kbuild(self, *arguments, **options):
        return self.run_command(KBUILD, *arguments, **options)

    def build(self, *arguments, out="out", arch="sm_90", **options):
        return self.kbuild("build", "-o", out, "-p", "p", "--arch", arch, *arguments, **options)

    def kernels(self, place="out"):
        """By name, without the package."""
        listed = json.loads(self.kbuild("inspect", place, "--json"))
        return {item["kernel"].split("::", 1)[1]: item for item in listed}

    def files(self, folder="out/p"):
        return sorted(p.name for p in (self.dir / folder).glob("[!.]*"))

    def assert_same_tree(self, first, second):
        one, other = tree(self.dir / first), tree(self.dir / second)
        self.assertEqual([name for name in {*one, *other} if one.get(name) != other.get(name)], [])
        self.assertTrue(one)

    def spans(self, category, trace="trace.json"):
        events = json.loads((self.dir / trace).read_text())["traceEvents"]
        return [event for event in events if event["cat"] == category]

    def wrap_toolkit(self, **hooks):
        """Uses a toolkit whose programs first run the given shell commands."""
        real = NVCC.parents[1]
        for program in ("nvcc", "ptxas"):
            body = f'{hooks.get(program, "")}\nexec "{real}/bin/{program}" "$@"'
            self.script(f"toolkit/bin/{program}", body)
        for part in real.iterdir():
            if not (self.dir / "toolkit" / part.name).exists():
                (self.dir / "toolkit" / part.name).symlink_to(part)
        self.env["CUDA_HOME"] = str(self.dir / "toolkit")


def types(item):
    return ", ".join(param["type"] for param in item["params"])
