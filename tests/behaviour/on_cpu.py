"""Has the fake GPU run kernels, on the CPU. tests/fake_driver/on_cpu.hpp says how."""

import os
import subprocess

from harness import CXX, PROJECT


def library_for(sources, kernels, path):
    """Loading the library at `path` makes the fake driver run `kernels`, such as "sum<float>"."""
    driver = os.environ["FAKE_DRIVER_DIR"]
    text = "".join(f'#include "{name}"\n' for name in ("on_cpu.hpp", *sources))
    text += "".join(f"bool played{i} = fake::play({name});\n" for i, name in enumerate(kernels))
    folders = (PROJECT / "tests/fake_driver", PROJECT / "tools/kbuild/headers/include")
    subprocess.run(
        [CXX, "-std=c++20", "-shared", "-fPIC", "-Wno-psabi", "-xc++", "-", "-o", path]
        + [*(f"-I{folder}" for folder in folders), f"-L{driver}", "-lcuda", f"-Wl,-rpath,{driver}"],
        input=text.encode(),
        check=True,
    )
    return str(path)
