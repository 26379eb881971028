"""`python -m tinygrad_nn script.py args` runs a script that was written for PyTorch."""

import argparse
import os
import runpy
import sys

from .compat.runner import replace_torch


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tinygrad_nn",
        description="Run a script in which torch and torchvision mean tinygrad_nn.",
    )
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    parser.add_argument("script", help="the file to run, or with -m the name of a module")
    parser.add_argument("args", nargs="*", default=[], help="the script's own arguments")
    ours = 3 if sys.argv[1:2] == ["-m"] else 2  # what follows is the script's, even --help
    options = parser.parse_args(sys.argv[1:ours])
    if not options.m and not os.path.exists(options.script):
        parser.error(f"there is no file {options.script}")
    sys.argv = sys.argv[ours - 1 :]
    replace_torch()
    if options.m:
        runpy.run_module(options.script, run_name="__main__", alter_sys=True)
    else:
        folder = os.path.dirname(os.path.realpath(options.script))
        if not sys.flags.safe_path:  # the script's folder takes the place of the working one
            sys.path[0] = folder
        runpy.run_path(options.script, run_name="__main__")


if __name__ == "__main__":
    main()
