"""Each reader at ten times a large input, and past its limits."""

import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import PLAIN, SHUNTER, Command, Figure, median_seconds, peak_megabytes

JOB = "name = 'a'\ncommand = ['true']\n"
TIMED_JOB = JOB + "metrics.rate.pattern = 'rate: (\\S+)'\n"
SWEEP_HEAD = "# Collective test starting: reduce_perf\n# size count type redop root time algbw busbw #wrong\n"
SWEEP_END = "# Out of bounds values : 0 OK\n"
EASYCONFIG = "name = 'a'\nversion = '1'\ntoolchain = SYSTEM\n"


def lines(template: str, count: int) -> str:
    return "".join(template.format(i=i) + "\n" for i in range(count))


def dump(cores: int) -> str:
    def mask(bits: int) -> str:
        return ",".join(f"0x{bits >> shift & 0xFFFFFFFF:x}" for shift in reversed(range(0, bits.bit_length(), 32)))

    whole = mask((1 << cores) - 1)
    inside = "".join(
        f'<object type="Core" cpuset="{cpu}"><object type="PU" os_index="{i}" cpuset="{cpu}"/></object>'
        for i, cpu in enumerate(mask(1 << i) for i in range(cores))
    )
    node = f'<object type="NUMANode" os_index="0" cpuset="{whole}" local_memory="4096"/>'
    return f'<topology version="2.0"><object type="Machine" cpuset="{whole}">{node}{inside}</object></topology>'


# What grows: the arguments, with {} for the file; the file's name; its text at a size; and a large size.
READERS: dict[str, tuple[str, str, Callable[[int], str], int]] = {
    "keys of a job": ("explain {} --json", "a.toml", lambda n: JOB + lines("env.V{i} = '${{job_dir}}'", n), 1000),
    "cases": ("explain {} --json", "a.toml", lambda n: f"{JOB}matrix.vars.n = {list(range(n))}", 500),
    "rules": (
        "explain job.toml --rules {}",
        "a.toml",
        lambda n: lines("[[rule]]\nid = 'r{i}'\nwhen = 'name == \"j{i}\"'\nset.env.A = '1'\nbecause = 'b'", n),
        1000,
    ),
    "lines of a log": ("judge job.toml {}", "a.log", lambda n: lines("step {i} rate: 5{i}.5", n), 100_000),
    "data paths": (
        "check {}",
        "a.yaml",
        lambda n: "train: {train_iters: 5}\ndataset:\n  data_path:\n" + lines("    - /data/part{i}", n),
        2000,
    ),
    "cores of a dump": ("plan --ranks 8 --topology {} --json", "a.xml", dump, 200),
    "tuner rules": ("tune lint {}", "a.conf", lambda n: lines("allreduce,{i}0,{i}9,ring,ll,0,*,*", n), 2000),
    "rows of a sweep": (
        "tune read {} --json",
        "a.log",
        lambda n: SWEEP_HEAD + lines(" 1{i} 256 float sum 0 12.5 0.1 0.1 0", n) + SWEEP_END,
        5000,
    ),
    "lines of an easyconfig": (
        "stack list --tree {folder} --json",
        "a-1.eb",
        lambda n: EASYCONFIG + "exts_list = [\n" + lines("('e{i}', '1', {{'checksums': ['0']}}),", n) + "]",
        2000,
    ),
}

# Shell commands, with the program as $0.
TOO_LARGE = {
    "an endless job": '"$0" explain /dev/zero',
    "an endless dump": '"$0" topo --topology /dev/zero',
    "an endless log line": '"$0" judge job.toml /dev/zero',
    "an endless sweep": '"$0" tune read /dev/zero',
    "200,000 brackets": '"$0" explain brackets.toml',
    "a billion cases": '"$0" explain cases.toml',
    "two billion ranks": '"$0" run job.toml --set resources.ranks_per_node=2000000000',
}


def reading(work: Path, what: str, factor: int) -> Command:
    arguments, name, text_of, size = READERS[what]
    folder = work / f"{what} {factor}"
    folder.mkdir()
    (folder / name).write_text(text_of(size * factor))
    return [SHUNTER, *(word.format(folder / name, folder=folder) for word in shlex.split(arguments))]


def seconds_to_refuse(script: str, work: Path) -> float:
    began = time.monotonic()
    command: Command = ["sh", "-c", f"ulimit -v 2000000; {script}", SHUNTER]
    done = subprocess.run(command, cwd=work, env=PLAIN, capture_output=True, text=True)
    if done.returncode != 2 or "limit" not in done.stderr:
        raise SystemExit(f"{script} was not refused:\n{done.stderr}")
    return time.monotonic() - began


def figures(work: Path) -> Iterator[Figure]:
    (work / "job.toml").write_text(TIMED_JOB)
    for what, (*_, size) in READERS.items():
        commands = [reading(work, what, factor) for factor in (1, 10)]
        usual, tenfold = median_seconds(commands, 2, PLAIN, work)
        detail = f"{1000 * tenfold:.0f} ms for {10 * size:,} against {1000 * usual:.0f} ms"
        yield Figure(f"10 x {what}, time", tenfold / usual, 15, detail)
        usual, tenfold = (peak_megabytes(command, work) for command in commands)
        yield Figure(f"10 x {what}, memory", tenfold / usual, 10, f"{tenfold:.0f} MB against {usual:.0f} MB")

    (work / "brackets.toml").write_text("a = " + "[" * 200_000)
    (work / "cases.toml").write_text(JOB + lines(f"matrix.vars.v{{i}} = {list(range(10))}", 9))
    for what, script in TOO_LARGE.items():
        yield Figure(f"refusing {what}, seconds", seconds_to_refuse(script, work), 1, "")
