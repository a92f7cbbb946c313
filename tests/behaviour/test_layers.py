"""No file includes one of a layer above its own. docs/architecture.md has the picture."""

import re
import unittest

from harness import PROJECT

TOOL = ("support", "engine", "toolchain", "source", "backend", "launcher", "package", "commands")
LOADER = ("cuda", "check", "call", "load", "family", "invoke")
SHARED = ("artifacts/", "kbuild/")


def up_to(layers, layer):
    return tuple(f"{name}/" for name in layers[: layers.index(layer) + 1])


# For each folder, how the includes of the files below it may begin. The longest folder counts.
ALLOWED = {
    "artifacts": ("artifacts/",),
    "loader/include": ("kbuild/",),
    "loader/src": (*SHARED, "access.hpp"),
    **{f"loader/src/{name}": (*SHARED, "access.hpp", *up_to(LOADER, name)) for name in LOADER},
    "loader/src/c": (*SHARED, "c/", "call/"),
    "python/src": (*SHARED, "call/"),
    "tools/kbuild": (*SHARED, *up_to(TOOL, "commands")),
    **{f"tools/kbuild/{name}": (*SHARED, *up_to(TOOL, name)) for name in TOOL},
    "tools/kbuild/commands": (*SHARED, *up_to(TOOL, "commands"), "call/"),
    "tools/remote": ("artifacts/", "support/", "engine/remote/protocol.hpp"),
}
OURS = ("artifacts/", *up_to(TOOL, "commands"), *up_to(LOADER, "invoke"))


def wrong_includes(path, text):
    folder = max((name for name in ALLOWED if path.startswith(name + "/")), key=len)
    for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])(.*?)[">]', text, re.M):
        is_neighbour = "/" not in name and name != "access.hpp"
        if is_neighbour or (bracket == "<" and not name.startswith(OURS)):
            continue
        if ".." in name or not name.startswith(ALLOWED[folder]):
            yield f"{path} includes {name}"


class Layers(unittest.TestCase):
    def test_every_include_goes_down(self):
        folders = ("artifacts", "loader", "python/src", "tools")
        files = [path for name in folders for path in (PROJECT / name).rglob("*.[ch]pp")]
        self.assertGreater(len(files), 300)
        texts = {str(path.relative_to(PROJECT)): path.read_text() for path in files}
        self.assertEqual([one for item in texts.items() for one in wrong_includes(*item)], [])

    def test_an_include_that_goes_up_is_found(self):
        for path, line in (
            ("tools/kbuild/engine/a.cpp", '#include "backend/compiler.hpp"'),
            ("tools/kbuild/source/slice/a.cpp", "# include <package/product.hpp>"),
            ("tools/kbuild/support/a.cpp", '#include "support/../engine/key.hpp"'),
            ("tools/kbuild/commands/a.cpp", '#include "load/resolve.hpp"'),
            ("loader/src/cuda/a.cpp", '#include "check/call.hpp"'),
            ("python/src/a.cpp", '#include "access.hpp"'),
        ):
            self.assertEqual(len(list(wrong_includes(path, line))), 1, line)


if __name__ == "__main__":
    unittest.main()
