"""Measures shunter against its peers. Run it with `make bench`; docs/benchmarks.md has the method."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import groups


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(groups.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, help="run one group")
    only = parser.parse_args().only
    all_met = True
    print(f"{'':50}{'measured':>9}{'limit':>7}")
    for name in [only] if only else names:
        with tempfile.TemporaryDirectory() as work:
            for figure in importlib.import_module(f"groups.{name}").figures(Path(work)):
                verdict = "met" if figure.met else "MISSED"
                print(f"{figure.what:50}{figure.value:9.3g}{figure.limit:7g}  {verdict:8}{figure.detail}", flush=True)
                all_met &= figure.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
