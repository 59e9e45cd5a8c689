"""Run benchmarks, each in a process of its own, and print their tables as markdown."""

import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import judge

SHARED = {"__init__", "__main__", "timing", "jobs", "peers"}
NAMES = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - SHARED)


def run(name: str, only: str) -> bool:
    """A benchmark has `cases()`, or a `main()` that prints its own table and returns an exit status."""
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n", flush=True)
    if not hasattr(module, "cases"):
        del sys.argv[1:]
        return not module.main()
    print("| case | analysis | peers | ratio | target |\n| --- | --: | --- | --: | --- |")
    met = True
    for case in module.cases():
        if only in case.name:
            row, passed = judge(case)
            print(row, flush=True)
            met &= passed
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    args = parser.parse_args()
    # These two variables pin OpenBLAS to an older kernel on some machines.
    env = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    if len(args.names) == 1 and len(env) == len(os.environ):
        return int(not run(args.names[0], args.only))
    commands = ([sys.executable, "-m", "benchmarks", name, "--only", args.only] for name in args.names or NAMES)
    return max([subprocess.run(command, env=env).returncode for command in commands], key=abs)


if __name__ == "__main__":
    sys.exit(main())
