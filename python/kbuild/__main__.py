"""The kbuild command."""

import os
import signal
import sys

from ._building import tool_environment, tool_path


def main() -> None:
    # Python ignores these, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(tool_path(), ["kbuild", *sys.argv[1:]], tool_environment())


def main_as_nvcc() -> None:
    sys.argv.insert(1, "nvcc")
    main()


if __name__ == "__main__":
    main()
