import json
import os
import pty
import resource
import subprocess
from pathlib import Path

import pytest

from harness import (
    CPUS,
    ROOT,
    SHOW_CPUS,
    SHUNTER,
    environment,
    ids,
    is_alive,
    log_of,
    run_case,
    shunter,
    shunter_json,
    wait_until,
    write_job,
)
from launcher_contract import LINGER, LauncherContract, noted_pids


class TestLocal(LauncherContract):
    pass


def test_the_demo_job():
    case = run_case(ROOT / "examples/probe/job.toml")
    assert case["metrics"]["node_total"]["value"] > case["metrics"]["slowest_rank"]["value"] > 0
    assert "memory policy" in log_of(case)


def test_the_run_folder_holds_the_whole_record():
    job = write_job("echo speed: 1$RANK", "[metrics.speed]\npattern = 'speed: (\\S+)'\nunit = 'x'\nreference = 10")
    report = shunter_json("run", job, "--out", "runs")
    (case,) = report["cases"]
    assert (report["format"], report["verdict"], case["exit_code"], case["reasons"]) == (1, "pass", 0, [])
    assert {key: case["metrics"]["speed"][key] for key in ("value", "unit", "samples")} == {
        "value": 10.5,
        "unit": "x",
        "samples": 2,
    }
    folder = Path(case["dir"])
    assert folder.parent == Path("runs").resolve()
    record = json.loads((folder / "result.json").read_text())
    assert {key: record[key] for key in ("format", *case)} == {"format": 1, **case}
    assert "'echo speed: 1$RANK'" in (folder / "command.txt").read_text().replace("$$", "$")
    assert 'command = ["sh", "-c", "echo speed: 1$RANK"]  # job.toml:2' in (folder / "job.toml").read_text()
    assert shunter_json("judge", job, folder / "output.log")["cases"][0]["metrics"] == case["metrics"]
    assert not list(folder.rglob("*.partial"))


def test_runs_at_the_same_moment_get_folders_of_their_own():
    job = write_job(["true"], ranks=1)
    runs = [subprocess.Popen([SHUNTER, "run", job], env=environment(), stdout=subprocess.DEVNULL) for _ in range(12)]
    assert [run.wait() for run in runs] == [0] * 12
    assert len(list(Path("shunter-runs").glob("*/result.json"))) == 12


def test_a_name_cannot_leave_the_folder():
    assert (
        Path(run_case(write_job(["true"]), "--set", "name=../../a b/é")["dir"]).parent == Path("shunter-runs").resolve()
    )


def test_one_failing_case_fails_the_call_but_not_the_other_cases():
    report = shunter_json(
        "run",
        write_job(["sh", "-c", "exit ${code}"], "matrix.vars.code = [3, 0]"),
        write_job(["true"], path="other.toml"),
        status=1,
    )
    assert [(case["name"], case["verdict"]) for case in report["cases"]] == [
        ("test[code=3]", "fail"),
        ("test[code=0]", "pass"),
        ("test", "pass"),
    ]


def test_the_time_limit_kills_ranks_that_ignore_term():
    job = write_job(
        "trap '' TERM; " + LINGER + "printf stuck; sleep 300", "resources.time_limit = '2s'\nlaunch.grace = '0.3s'"
    )
    case = run_case(job, status=1)
    assert (case["reasons"], case["exit_code"]) == (["the time limit of 2s was reached"], 124)
    assert log_of(case).count("stuck") == 2
    assert not any(map(is_alive, noted_pids()))


def test_ranks_get_time_to_save_and_still_do_not_pass():
    case = run_case(
        write_job("trap 'sleep 0.3; echo saved; exit 0' TERM; sleep 300 & wait", "resources.time_limit = '2s'"),
        status=1,
    )
    assert log_of(case).count("saved") == 2


def test_a_program_behind_a_shell_may_save_and_say_so_after_the_shell_has_gone():
    job = write_job(
        """sh -c "trap 'sleep 1.5; echo saved; exit' TERM; sleep 300 & wait"; true""",
        "resources.time_limit = '2s'",
        ranks=1,
    )
    assert "0: saved" in log_of(run_case(job, status=1))


def test_a_signal_is_named():
    case = run_case(write_job("kill -KILL $$", ranks=1), status=1)
    assert (case["exit_code"], case["reasons"]) == (137, ["rank 0 was killed by signal 9 (Killed)"])


def test_what_a_passing_job_leaves_running_is_ended():
    assert "left in the background" in log_of(run_case(write_job(LINGER)))
    assert not any(map(is_alive, noted_pids()))


def test_lost_output_is_never_a_pass():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    case = run_case(write_job("seq 100000", ranks=1), "--quiet", preexec_fn=small_disk, status=1)
    assert case["reasons"][0] == "output is lost: cannot write the log: File too large"


def test_launcher_none_runs_the_command_once_and_unbound():
    case = run_case(
        write_job(f'{SHOW_CPUS}; echo "${{RANK-no rank}}"; command -v shunter-bind', "launch.launcher = 'none'")
    )
    cpus, rank, wrapper = log_of(case).splitlines()
    assert (ids(cpus[5:]), rank, Path(wrapper).name) == (set(CPUS), "no rank", "shunter-bind")


def test_bind_settings_reach_the_wrapper():
    assert (
        log_of(run_case(write_job(SHOW_CPUS, f"[bind]\ncpus = '{CPUS[-1]}'\nmem = 'none'", ranks=1)))
        == f"0: cpus={CPUS[-1]}\n"
    )
    placement = Path(run_case(write_job(["true"], "bind.gpurun = ['-nobind']"))["dir"]) / "placement.json"
    assert [ids(rank["cpus"]) for rank in json.loads(placement.read_text())["ranks"]] == [set(CPUS)] * 2


def test_a_wrapper_inside_a_bound_rank_does_not_divide_again():
    lines = log_of(run_case(write_job(f"{SHOW_CPUS}; shunter-bind -- sh -c '{SHOW_CPUS}'; true"))).splitlines()
    assert len({line for line in lines if "cpus=" in line}) == 2


def test_late_names_and_prepending():
    Path("bin").mkdir()
    Path("bin/tool").write_text('#!/bin/sh\necho "$1 $LIST $MARK" > "$2/seen.$RANK"\n')
    Path("bin/tool").chmod(0o755)
    case = run_case(
        write_job(
            ["tool", "${job_id}", "${run_dir}"],
            "env.MARK = 'r${rank}'\n[env.prepend]\nPATH = '${job_dir}/bin'\nLIST = 'a'",
        ),
        env={"LIST": "b"},
    )
    folder = Path(case["dir"])
    assert (folder / "seen.1").read_text() == f"{folder.name} a:b r1\n"


def test_secrets_reach_the_program_and_no_file():
    job = write_job('test "$COPY" = "$HF_TOKEN" -a -n "$COPY"', "env.COPY = '${HF_TOKEN}'")
    env = {"HF_TOKEN": "hunter2"}
    shown = [shunter(*words, env=env) for words in (("run", job), ("run", job, "--dry-run"), ("explain", job))]
    written = [path.read_text() for path in Path("shunter-runs").rglob("*") if path.is_file()]
    assert written
    assert "hunter2" not in "".join(written + [done.stdout + done.stderr for done in shown])


def test_a_dry_run_shows_the_commands_and_starts_nothing():
    text = shunter("run", write_job(["touch", "a b"], "bind.mem = 'bind'"), "--dry-run").stdout
    assert "--mem=bind -- touch 'a b'" in text
    assert sorted(os.listdir()) == ["job.toml"]


def test_explain_gives_each_setting_its_origin():
    Path("site.toml").write_text(
        'name = "lab"\nscheduler = "slurm"\n[node]\ngpu = "B300"\n[bind]\nmem = "bind"\ncpus = "numa"\n'
    )
    job = write_job(["no-such-program"], "bind.cpus = 'package'")
    (case,) = shunter_json("explain", job, "--site", "site.toml", "--set", "resources.nodes=4")["cases"]
    seen = {key: (setting["value"], setting["origin"]) for key, setting in case["settings"].items()}
    assert seen["bind.visible"] == ("all", "default")
    assert seen["bind.mem"] == ("bind", "site.toml:6")
    assert seen["bind.cpus"] == ("package", "job.toml:4")
    assert seen["resources.nodes"] == (4, "--set resources.nodes")
    assert (seen["node.gpu"][0], seen["launch.launcher"][0]) == ("b300", "srun")
    assert "job.toml:4, over site.toml:7" in shunter("explain", job, "--site", "site.toml").stdout


def test_all_problems_are_listed_before_anything_starts():
    bad = write_job(
        ["pythn3"],
        "resources.node = 1\nenv.A = '${NOPE}'\nsanity.expect = ['(']\nbind.cpus = '60000:60001'",
        path="bad.toml",
    )
    done = shunter("run", write_job(["touch", "ran"]), bad, "--set", "launch.launchr=x", "--json", status=2)
    assert [line.split(": ")[0] for line in done.stderr.splitlines() if not line.startswith(" ")] == [
        "--set launch.launchr",
        "bad.toml:2",
        "bad.toml:4",
        "bad.toml:5",
        "bad.toml:6",
        "bad.toml:7",
        "6 problems.",
    ]
    assert "did you mean 'python3'?" in done.stderr
    assert (done.stdout, sorted(os.listdir())) == ("", ["bad.toml", "job.toml"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("resources.nodes=2", "only this machine"),
        ("launch.launcher=srun", "cannot launch"),
    ],
)
def test_what_cannot_run_here_is_refused(option, message):
    assert message in shunter("run", write_job(["true"]), "--set", option, status=2).stderr


def test_files_as_people_save_them():
    folder = Path("mes données")
    folder.mkdir()
    (folder / "run.sh").write_text("echo done\n")
    text = 'name = "é"\ncommand = ["sh", "${job_dir}/run.sh"]\n[sanity]\nexpect = ["^done$"]'
    (folder / "job.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert run_case(folder / "job.toml", "--out", folder / "é é")["name"] == "é"
    (folder / "job.toml").write_text(text, encoding="utf-16")
    assert "UTF-16" in shunter("run", folder / "job.toml", status=2).stderr


def test_a_closed_pipe_does_not_end_the_run():
    run = subprocess.Popen([SHUNTER, "run", write_job("seq 100000")], env=environment(), stdout=subprocess.PIPE)
    run.stdout.close()
    assert run.wait() == 0


def test_a_terminal_shows_live_progress():
    job = write_job("echo speed: 42; sleep 2", "metrics.speed.pattern = 'speed: (\\S+)'", ranks=1)
    screen, terminal = pty.openpty()
    subprocess.run([SHUNTER, "run", job, "--quiet"], env=environment(), stdout=terminal, check=True)
    shown = os.read(screen, 10000).decode()
    os.close(screen)
    os.close(terminal)
    assert "]  speed 42\r\x1b[K" in shown
    assert "\x1b[1;32mPASS" in shown


def test_a_stalled_reader_does_not_hold_up_the_time_limit():
    job = write_job("seq 2000000; sleep 300", "resources.time_limit = '2s'", ranks=1)
    with subprocess.Popen([SHUNTER, "run", job], env=environment(), stdout=subprocess.PIPE) as run:
        wait_until(lambda: list(Path().glob("shunter-runs/*/result.json")))
        assert b"the time limit of 2s was reached" in run.stdout.read()


def test_a_rank_that_only_lost_its_peer_is_not_blamed():
    script = 'if [ $RANK = 0 ]; then echo "Connection closed by peer" >&2; exit 1; fi; sleep $PAUSE; exit 7'
    case = run_case(write_job(script), env={"PAUSE": 0.2}, status=1)
    assert (case["exit_code"], case["reasons"]) == (7, ["rank 1 failed first: it exited with status 7"])
    assert "another rank" in run_case(write_job(script), env={"PAUSE": 300}, status=1)["reasons"][0]


def test_a_failure_shows_the_last_lines_of_its_rank():
    text = shunter("run", write_job("echo words of $RANK; sleep 0.3; exit $RANK"), "--quiet", status=1).stdout
    assert "1: words of 1" in text
    assert "words of 0" not in text
