"""What every command does alike. The commands are those that `shunter --help` lists."""

import functools
import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fake_node
from easyconfigs import add
from harness import BIND, GPURUN, ROOT, SHUNTER, call, environment, ids, shunter, shunter_json, wait_until, write_job

METRICS = ("tokens_per_second_per_gpu", "tokens_per_second_per_node", "model_flops_utilisation", "peak_memory_in_gib")
RUN = "jobs/long.toml -q --out more-runs"
TREE = "--tree tree"

# The arguments of one ordinary use of each command, in the folder that `workplace` makes.
USES = {
    "init": "",
    "site list": "",
    "site show": "mi300a-slingshot",
    "site init": "lab --sysroot node",
    "check": "llama.toml --gpu h100 --world-size 16 --suggest",
    "rules": "",
    "run": RUN,
    "explain": "jobs/long.toml --site dgx-b300",
    "judge": "jobs/long.toml training.log",
    "status": "",
    "logs": "",
    "wait": "-q",
    "cancel": "",
    "compare": f"{RUN} --vary bind.cpus=numa,none --repeat 1 --metric {METRICS[0]}",
    "history": "",
    "history diff": "{first} {second}",
    "history accept": "{second}",
    "report": "--bencher -",
    "tune requests": "calls.csv --table tuner.conf",
    "tune sweep": "calls.csv --tests nccl --write-table t.conf --repeat 2 --pairs ring/any --sizes 1 -q --out sweep"
    " --set launch.launcher=local",
    "tune read": "sweep.log",
    "tune fit": "default=sweep.log ring/ll=faster.log --out fitted.conf",
    "tune lint": "tuner.conf",
    "stack list": TREE,
    "stack gaps": f"Ring --for Net {TREE}",
    "stack derive": f"Ring --version 1 --for Net {TREE} --out derived",
    "stack test": "tree/n/Net/Net-1.eb --eb true -q --out builds",
    "stack report": "report.json",
    "topo": "--sysroot node",
    "plan": "--sysroot node --ranks 8 --mem bind --nic ucx",
    "audit": "--sysroot node",
    "probe": "--size 1 --time 0.01s",
    "doctor": "--sysroot node",
    "schema": "rule",
    "completion": "bash",
    "bind": "--sysroot node --dry-run -- true",
}

# Their output is another program's input, or a program's output.
NOT_LAID_OUT = {
    "site show",
    "site init",
    "logs",
    "report",
    "stack test",
    "stack report",
    "schema",
    "completion",
    "bind",
}


@functools.cache
def help_of(command):
    return shunter(*command.split(), "--help").stdout


def commands():
    return re.findall(r"^  (\w+(?: \w+)?)  ", help_of(""), re.M)


def options_of(command):
    """Each long option with the name of its value."""
    rows = re.findall(r"^  ((?:-[\w-]+, )*--[\w-]+)(?: (\S+))?", help_of(command).partition("Examples:")[0], re.M)
    return {names.split()[-1]: value for names, value in rows}


def too_wide(text):
    """A word that would not fit a line of its own, such as a path, is left whole."""
    return [line for line in text.splitlines() if len(line) > 80 and max(map(len, line.split())) <= 60]


def sweep_log(microseconds):
    head = "# Collective test starting: broadcast_perf\n"
    head += "".join(f"# Rank {rank} Group 0 Pid 1 on n{rank} device 0 [0x01] GPU\n" for rank in range(2))
    head += "# size count type redop root time algbw busbw #wrong\n"
    rows = "".join(f"{1 << power} 256 float none 0 {microseconds} 0.1 0.1 0\n" for power in (10, 20, 30))
    return 3 * f"{head}{rows}# Out of bounds values : 0 OK\n"


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habits")
    log = "".join(f"{name}: 123456.7\n" for name in METRICS)
    metrics = "".join(
        f"[metrics.{name}]\npattern = '{name}: (\\S+)'\nunit = 'tokens/s/GPU'\n"
        + ("reference = 'history'\n" if name == METRICS[0] else "reference = 123450\ntolerance = 0.05\nmax = 987654\n")
        for name in METRICS
    )
    outcome = {"file": "a.eb", "digest": "1", "status": "success"}
    files = {
        "training.log": log,
        "jobs/long.toml": "name = 'llama3-70b-pretrain-fp8'\nresources.ranks_per_node = 1\n"
        f"description = '{'A sentence of ordinary length. ' * 4}'\ncommand = ['cat', 'training.log']\n{metrics}",
        "llama.toml": "name = 'llama'\nmegatron = { script = 'pretrain_gpt.py', model = 'llama3-8b', flags = "
        "{ micro-batch-size = 1, global-batch-size = 128, train-iters = 20, eval-interval = 1000, lr = 3e-4, "
        "bf16 = true, mock-data = true, tokenizer-type = 'NullTokenizer' } }\n",
        "sweep.log": sweep_log(100),
        "faster.log": sweep_log(50),
        "tuner.conf": "broadcast,1024,17179869184,ring,simple,16,*,*,1,0\nbroadcast,2048,4096,ring,ll,0,*,*,1,0\n",
        "calls.csv": "collective,num_bytes,nNodes,nRanks,numPipeOps,regBuff,count\nbroadcast,16384,1,2,1,0,9\n",
        "report.json": json.dumps(
            {"format": 1, "cluster": "north", "time": "1", "host": {"name": "n1"}, "easyconfigs": [outcome]}
        ),
        "node/proc/7/status": "Name:\tpt_main_thread\nState:\tS\nPPid:\t1\nVmRSS:\t9 kB\nCpus_allowed_list:\t"
        + ",".join(map(str, range(0, 256, 2))),
        "node/proc/7/environ": "LOCAL_RANK=0\0LOCAL_WORLD_SIZE=8\0",
    }
    fake_node.build(folder / "node", fake_node.presets()["dgx-b300"])
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    # All that is on PATH, so that no command finds a Slurm to ask.
    (folder / "bin").mkdir()
    for program in ("cat", "true", "sh", "awk"):
        (folder / "bin" / program).symlink_to(shutil.which(program))
    (folder / "bin/python3").symlink_to(sys.executable)
    (folder / "nccl").mkdir()
    shutil.copy(ROOT / "tests/plugin/fake-nccl-test", folder / "nccl/broadcast_perf")
    for version in "12":
        add(folder / "tree", "Net", version)
    add(folder / "tree", "Ring", "1", suffix="-Net-1", run="('Net', '1')")
    first, second = (shunter_json("run", "jobs/long.toml", cwd=folder)["cases"][0]["dir"] for _ in range(2))
    return folder, {"first": first, "second": second}


@pytest.fixture
def use(workplace):
    """Runs a command's ordinary use."""
    folder, runs = workplace

    def run(command, *more, env=None, stdout=subprocess.PIPE, **options):
        shutil.rmtree(folder / "derived", ignore_errors=True)
        words = [SHUNTER, *command.split(), *more, *shlex.split(USES[command].format(**runs))]
        variables = environment(**{"HOME": folder, "PATH": folder / "bin", "TERM": "xterm", **(env or {})})
        return subprocess.run(
            words, cwd=folder, env=variables, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False, **options
        )

    return run


def on_a_terminal(use, command, **env):
    screen, terminal = pty.openpty()
    # A terminal holds little, so something must read while the command writes.
    with open("screen.txt", "w") as copy:
        reader = subprocess.Popen(["cat"], stdin=screen, stdout=copy, stderr=subprocess.DEVNULL)
    use(command, env=env, stdout=terminal)
    os.close(terminal)
    reader.wait()
    os.close(screen)
    return Path("screen.txt").read_text()


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_every_command_has_a_use_here():
    assert sorted(commands()) == sorted(USES)


def test_help_has_a_usage_and_examples_and_fits():
    groups = {command.split()[0] for command in commands()}
    texts = {command: help_of(command) for command in {"", *groups, *commands()}}
    texts |= {"bind": call(BIND, "--help").stdout, "gpurun": call(GPURUN, "-h").stdout}
    for command, text in texts.items():
        usage, _, examples = text.partition("\nExamples:\n")
        assert "Usage: " in usage, command
        assert command in examples and examples, command
        assert max(map(len, text.splitlines())) <= 80, command


def test_the_examples_use_options_that_exist():
    for command in commands():
        usage, _, examples = help_of(command).partition("\nExamples:\n")
        for words in re.findall(rf"shunter {command} (.*?)(?: -- |\)|$)", examples.replace("\\\n", ""), re.M):
            assert set(re.findall(r"(?<!\S)--[\w-]+", words)) <= set(re.findall(r"--[\w-]+", usage)), command


@pytest.mark.parametrize("words", ["help tune fit", "tune fit -h", "tune fit x=y --help"])
def test_help_is_found_in_the_usual_ways(words):
    assert shunter(*words.split()).stdout == help_of("tune fit")


@pytest.mark.parametrize(
    ("words", "hint"),
    [("history dif a b", "did you mean 'diff'?"), ("--json status", "options follow"), ("version", "'--version'")],
)
def test_a_near_miss_gets_a_hint(words, hint):
    assert hint in shunter(*words.split(), status=2).stderr


def test_both_programs_have_one_version():
    (version,) = re.fullmatch(r"shunter (\d+\.\d+\.\d+)\n", shunter("--version").stdout).groups()
    assert call(BIND, "--version").stdout == f"shunter-bind {version}\n"


def test_an_option_has_one_name_for_its_value_everywhere():
    names = {}
    for command in commands():
        for option, value in options_of(command).items():
            names.setdefault(option, set()).add(value)
    assert {option: values for option, values in names.items() if len(values) > 1} == {
        "--out": {"DIR", "FILE", "TABLE"},
        "--since": {"DATE", "GENERATION"},
        "--version": {"", "V"},
    }


def test_help_keeps_to_one_vocabulary():
    for command in commands():
        prose = re.sub(r"--[\w-]+", "", help_of(command).partition("Examples:")[0])
        assert not re.findall(r"\b(?:tasks?|director(?:y|ies)|exit code|stdout|stderr|hostname)\b", prose), command


@pytest.mark.parametrize("command", USES)
def test_output_to_a_pipe_is_plain_and_fits(use, command):
    done = use(command)
    assert done.returncode in (0, 1), done.stderr
    assert done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert command in NOT_LAID_OUT or too_wide(done.stdout) == []


@pytest.mark.parametrize("command", USES)
def test_json_is_all_that_is_printed(use, command):
    if "--json" not in options_of(command):
        assert "unknown option '--json'" in use(command, "--json").stderr
        return
    printed = use(command, "--json").stdout
    documents = printed.splitlines() if command == "stack list" else [printed]
    assert {type(json.loads(document)) for document in documents} == {dict}


@pytest.mark.parametrize("command", USES)
def test_a_closed_pipe_is_quiet(use, closed_pipe, command):
    done = use(command, stdout=closed_pipe, preexec_fn=lambda: signal.signal(signal.SIGPIPE, signal.SIG_IGN))
    assert done.returncode == use(command).returncode
    assert not re.search("error:|pipe", done.stderr)


@pytest.mark.parametrize("command", USES)
def test_a_full_disk_is_no_success(use, command):
    with open("/dev/full", "w") as full:
        done = use(command, stdout=full)
    assert done.returncode == (125 if command == "bind" else 2)
    assert "cannot write to standard output: No space left on device" in done.stderr


def test_help_that_cannot_be_written_is_no_success():
    for words in ("--help >/dev/full", "--version >/dev/full", "run --help >/dev/full", "tune -h >&-"):
        assert "cannot write to standard output" in call("sh", "-c", f'"$0" {words}', SHUNTER, status=2).stderr


def test_a_closed_standard_output_does_not_end_up_in_the_run():
    call("sh", "-c", '"$0" run "$1" >&-', SHUNTER, write_job("echo words", ranks=1), status=2)
    (folder,) = Path("shunter-runs").glob("2*")
    assert json.loads((folder / "result.json").read_text())["verdict"] == "pass"
    assert [path.name for path in folder.rglob("*") if path.is_file() and b"Running" in path.read_bytes()] == []


@pytest.mark.parametrize("words", ["run job.toml job.toml", "compare job.toml --vary env.A=1,2 --repeat 1"])
def test_files_are_written_when_the_reader_has_left(closed_pipe, words):
    write_job("echo rate: 5", "metrics.rate.pattern = 'rate: (\\S+)'", ranks=1)
    done = subprocess.run(
        [SHUNTER, *words.split(), "--junit", "a.xml"], env=environment(), stdout=closed_pipe, check=False
    )
    assert done.returncode == 0
    assert 'tests="2" failures="0"' in Path("a.xml").read_text()
    assert len(list(Path().glob("shunter-runs/*/result.json"))) == 2


def test_following_a_log_ends_with_its_reader(closed_pipe):
    job = write_job("echo words; until [ -e go ]; do sleep 0.1; done", ranks=1)
    with subprocess.Popen([SHUNTER, "run", job, "-q"], env=environment(), stdout=subprocess.DEVNULL):
        try:
            wait_until(lambda: any("words" in log.read_text() for log in Path().glob("shunter-runs/*/output.log")))
            subprocess.run([SHUNTER, "logs", "-f"], env=environment(), stdout=closed_pipe, check=True, timeout=120)
        finally:
            Path("go").touch()


@pytest.mark.parametrize("command", ["run", "judge", "check", "plan"])
def test_colour_is_for_a_terminal_that_wants_it(use, command):
    colour = re.compile(r"\x1b\[[\d;]+m")
    assert colour.search(on_a_terminal(use, command))
    assert not colour.search(on_a_terminal(use, command, NO_COLOR=1))
    assert "\x1b" not in on_a_terminal(use, command, TERM="dumb")


@pytest.mark.parametrize(
    "words",
    [
        "run job.toml --junit -",
        "compare job.toml --vary env.A=1,2 --write-rule -",
        "topo --capture -",
        "check a.yaml --fix -",
    ],
)
def test_a_dash_never_becomes_a_file(words):
    write_job(["true"])
    assert "name a file in place of '-'" in shunter(*words.split(), status=2).stderr


def test_history_shows_every_metric_by_its_whole_name(use):
    tables = use("history").stdout
    assert [name for name in METRICS if re.search(rf"^  run .*\b{name}\b", tables, re.M)] == list(METRICS)
    assert tables.count("123457") >= 2 * len(METRICS)


def test_a_long_list_of_cpus_is_wrapped_whole(use):
    table = use("audit").stdout.partition("\n\n")[0]
    assert ids("".join(re.findall(r"(?:\d+,)+\d*", table))) == set(range(0, 256, 2))


@pytest.mark.parametrize(("job", "site"), [("llama-b300", "dgx-b300"), ("megatron-mi300", "mi300a-slingshot")])
def test_shipped_jobs_are_explained_and_checked_within_the_screen(job, site):
    shunter("init", job)
    for command in ("explain", "check"):
        assert too_wide(shunter(command, f"{job}/job.toml", "--site", site, env={"SCRATCH": "/s"}).stdout) == []


@pytest.mark.parametrize("name", fake_node.presets())
def test_every_kind_of_node_is_drawn_within_the_screen(preset, name):
    text = shunter("plan", "--sysroot", preset(name), "--ranks", 2, "--gpus-per-rank", 2, "--mem", "bind").stdout
    assert max(map(len, text.splitlines())) <= 80
