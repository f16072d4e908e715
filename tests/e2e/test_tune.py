"""From a recording and sweeps to a table."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, shunter, shunter_json

COLUMNS = "collective,num_bytes,nNodes,nRanks,numPipeOps,regBuff"
SIZES = [1 << power for power in range(10, 21)]
LOCAL = ["--set", "launch.launcher=local", "-q"]


def write_log(path, factor, end="# Out of bounds values : 0 OK\n"):
    """Three runs of a broadcast, which takes 100 us times the factor of each size."""
    head = "# Collective test starting: broadcast_perf\n"
    head += "".join(f"# Rank {rank} Group 0 Pid 1 on host{rank} device 0 [0x01] GPU\n" for rank in range(2))
    head += "# size count type redop root time algbw busbw #wrong\n"
    runs = [
        [f"{size} {size // 4} float none 0 {time * factor(size)} 0.1 0.1 0\n" for size in SIZES]
        for time in (99, 100, 101)
    ]
    Path(path).write_text("".join(head + "".join(rows) + end for rows in runs))


def rules_in(path):
    return [line for line in Path(path).read_text().splitlines() if not line.startswith("#")]


@pytest.fixture
def logs():
    write_log("default.log", lambda size: 1)
    write_log("ll.log", lambda size: 0.5 if size <= 4096 else 2)
    return ["default=default.log", "any/LL=ll.log"]


@pytest.fixture
def run():
    Path("run/tuner").mkdir(parents=True)
    Path("run/tuner/table.conf").write_text("# mine\nbroadcast,0,8K,ring,ll,0,*,*\nreduce,*,*,ring,ll,0,*,*\n")
    for name in ("a.1", "a.2"):
        rows = "broadcast,2048,2,2,1,0,500,2\nbroadcast,1048576,2,2,1,0,100,0\n"
        Path(f"run/tuner/requests.{name}.csv").write_text(f"{COLUMNS},count,rule\n{rows}")
    return "run"


@pytest.fixture
def sweep():
    Path("tests ${x}").mkdir()
    Path("tests ${x}/broadcast_perf").symlink_to(ROOT / "tests/plugin/fake-nccl-test")
    Path("calls.csv").write_text(f"{COLUMNS},count\nbroadcast,16384,1,2,1,0,9\nbroadcast,1048576,1,2,1,0,1\n")
    return ["tune", "sweep", "calls.csv", "--tests", "tests ${x}", "--write-table", "t.conf", "--repeat", 2]


def test_read_gives_a_row_for_each_line_and_names_what_it_leaves_out(logs):
    write_log("cut.log", lambda size: 1, end="")
    done = shunter("tune", "read", "ll.log", "cut.log", "--json")
    rows = json.loads(done.stdout)["rows"]
    assert len(rows) == 3 * len(SIZES)
    assert rows[0] == {"collective": "broadcast", "bytes": 1024, "time_us": 49.5, "ranks": 2, "nodes": 2}
    assert "cut.log:1: this sweep is left out" in done.stderr
    shunter("tune", "read", "cut.log", status=2)


def test_the_environment_in_a_json_report_is_never_shown():
    results = [{"size": 8, "out_of_place": {"time": 1.5}}]
    text = json.dumps({"args": ["reduce_perf"], "env": ["HF_TOKEN=hunter2"], "results": results})
    for content, status in [(text, 0), (text[:60], 2)]:
        Path("a.json").write_text(content)
        done = shunter("tune", "read", "a.json", "--json", status=status)
        assert "hunter2" not in done.stdout + done.stderr


def test_fit_replaces_the_table_and_weighs_and_draws_the_gain(logs, run):
    Path("real.conf").write_text("allreduce,0,1,ring,ll,0,-1,-1\n")
    Path("t.conf").symlink_to("real.conf")
    text = shunter("tune", "fit", *logs, "--out", "t.conf", "--requests", run, "--svg", "c.svg").stdout
    assert rules_in("real.conf") == ["broadcast,1024,5792,ring,ll,0,2,2"]
    assert "saves 41.7% of the time" in text
    assert max(map(len, text.splitlines())) <= 80
    titles = [each.text for each in ElementTree.parse("c.svg").iter("{http://www.w3.org/2000/svg}title")]
    assert {"default", "ring/ll", *rules_in("t.conf")} <= set(titles)
    assert shunter_json("tune", "lint", "t.conf")["problems"] == []


def test_fit_takes_pairs_and_channels_from_the_optimisers_csv():
    rows = [
        f"allreduce,{size},{setting},2,16,-1,-1,0,{time + jitter}\n"
        for size in SIZES
        for setting, time in [("default,default,-1", 100), ("tree,ll,2", 80), ("tree,ll,4", 60), ("pat,simple,4", 9)]
        for jitter in (0, 0.5, 1)
    ]
    columns = "collective,size_bytes,algorithm,protocol,channels,nodes,ranks,pipeOps,regBuff,bandwidth_gbps,latency_us"
    Path("all.csv").write_text(columns + "\n" + "".join(rows))
    fit = shunter_json("tune", "fit", "any/any=all.csv", "--out", "t.conf")
    assert fit["rules"] == ["allreduce,1024,1048576,tree,ll,4,2,16"]


def test_a_fit_that_is_refused_leaves_the_old_table(logs):
    write_log("cut.log", lambda size: 0.1, end="")
    Path("t.conf").write_text("old\n")
    for words, said in [
        ([logs[0], "rnig/ll=ll.log"], "did you mean 'ring'?"),
        ([logs[0], "ring/ll=cut.log"], "cut off"),
        ([logs[1]], "no default was measured"),
        ([logs[0], "ring/ll=t.conf"], "would be overwritten"),
        ([*logs, "--min-gain", "0.05"], "5% or 0.5%"),
        ([*logs, "--svg", "gone/c.svg"], "cannot write gone/c.svg"),
    ]:
        assert said in shunter("tune", "fit", *words, "--out", "t.conf", status=2).stderr
    assert Path("t.conf").read_text() == "old\n"


def test_lint_tells_dead_rules_from_bad_lines():
    Path("t.conf").write_text("allreduce,0,1M,tree,ll128,0,*,*\n")
    shunter("tune", "lint", "t.conf")
    done = shunter("tune", "lint", "t.conf", env={"NCCL_PROTO": "^LL128"}, status=1)
    assert "t.conf:1: tree/ll128 is excluded by NCCL_PROTO=^LL128" in done.stdout
    Path("t.conf").write_text("allreduce,0,1X,tree,ll,0,*,*\n\nalreduce,0,1,tree,ll,0,*,*\n")
    errors = shunter("tune", "lint", "t.conf", status=2).stderr
    assert "t.conf:1: max_bytes" in errors
    assert "t.conf:3: unknown collective" in errors


def test_requests_merges_a_run_folder_and_shows_the_rules_hit(run):
    report = shunter_json("tune", "requests", run)
    assert [(each["bytes"], each["count"], each["rule"]) for each in report["requests"]] == [
        (1048576, 200, None),
        (2048, 1000, 2),
    ]
    text = shunter("tune", "requests", run).stdout
    assert "broadcast,0,8192,ring,ll,0,-1,-1" in text
    assert "Never hit: line 3" in text


def test_requests_reads_other_recorders_files_and_predicts_rules(run):
    Path("0.csv").write_text(f"{COLUMNS}\nreduce,64,2,8,1,-1\nreduce,1")
    report = shunter_json("tune", "requests", "0.csv", "--table", "run/tuner/table.conf")
    assert [(rule["line"], rule["count"]) for rule in report["rules"]] == [(2, 0), (3, 1)]
    assert len(report["warnings"]) == 2
    Path("0.csv").write_text(f"{COLUMNS}\nreduce,many,2,8,1,-1\n")
    assert "0.csv:2: num_bytes cannot be 'many'" in shunter("tune", "requests", ".", status=2).stderr


def test_sweep_runs_the_recorded_sizes_as_jobs_and_fits(sweep):
    fit = shunter_json(*sweep, *LOCAL, env={"NCCL_PROTO": "^LL128", "NCCL_TUNER_CONFIG_FILE": "old.conf"})
    assert [case["verdict"] for case in fit["cases"]] == ["pass"] * 6
    assert rules_in("t.conf") == ["broadcast,16384,92681,ring,ll,0,1,2"]
    assert fit["weighted_gain"] == pytest.approx(9 * 58 / (9 * 116 + 1148))


def test_sweep_names_failed_runs_and_writes_no_table_from_nothing(sweep):
    for variables, said in [
        ({"FAKE_FAILS": "LL"}, "ring-ll-1 and 1 more are left out"),
        ({"FAKE_WITHOUT_MPI": 1}, "MPI=1"),
    ]:
        done = shunter(*sweep, *LOCAL, "--pairs", "ring/ll", env=variables, status=1)
        assert said in " ".join(done.stderr.split())
    assert not Path("t.conf").exists()


def test_sweep_refuses_a_setting_that_would_make_its_labels_lie(sweep):
    assert "sets env.NCCL_ALGO itself" in shunter(*sweep, "--set", "env.NCCL_ALGO=Tree", status=2).stderr
