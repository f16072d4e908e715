"""Reading and resolving EasyBuild's whole tree, against Python's parser alone."""

import sys
from collections.abc import Iterator
from pathlib import Path

from timing import PLAIN, SHUNTER, TOOLS, Command, Figure, compare, peak_megabytes

TREE = TOOLS / "easybuild/easybuild/easyconfigs"

PARSE_ALL = """
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.eb"):
    if "__archive__" not in path.parts:
        ast.parse(path.read_bytes())
"""


def figures(work: Path) -> Iterator[Figure]:
    listing: Command = [SHUNTER, "stack", "list", "--tree", TREE, "--json"]
    parsing: Command = [sys.executable, "-W", "ignore", "-c", PARSE_ALL, TREE]
    yield compare("stack list / ast.parse", listing, parsing, 0.25, 1, PLAIN, work)
    yield Figure("stack list, resident MB", peak_megabytes(listing, work), 200, "")
