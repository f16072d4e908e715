"""A trivial job, against ReFrame."""

from collections.abc import Iterator
from pathlib import Path

from timing import PLAIN, ROOT, SHUNTER, TOOLS, Command, Figure, compare


def figures(work: Path) -> Iterator[Figure]:
    (work / "trivial.toml").write_text('name = "trivial"\ncommand = ["echo", "done"]\nsanity.expect = ["done"]\n')
    peer: Command = [TOOLS / "reframe/bin/reframe", "--checkpath", ROOT / "bench/trivial_check.py", "--run"]
    env = {**PLAIN, "HOME": str(work)}
    yield compare("trivial job / ReFrame", [SHUNTER, "run", "trivial.toml"], peer, 0.1, 2, env, work)
