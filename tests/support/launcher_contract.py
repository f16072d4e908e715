"""What a run promises under every launcher. A test class inherits it and names its launcher."""

import json
import re
import signal
import subprocess
from pathlib import Path

from harness import CPUS, SHOW_CPUS, SHUNTER, environment, ids, is_alive, log_of, run_case, wait_until, write_job

# Each rank leaves a grandchild in a session of its own, and notes both process ids.
LINGER = 'setsid sleep 300 & echo "$! $$" > "pids.$RANK.new"; mv "pids.$RANK.new" "pids.$RANK"; '


def noted_pids():
    return [int(pid) for rank in (0, 1) for pid in Path(f"pids.{rank}").read_text().split()]


class LauncherContract:
    options = ()

    def run(self, job, *more, **keywords):
        return run_case(job, *self.options, *more, **keywords)

    def start(self, job):
        process = subprocess.Popen(
            [SHUNTER, "run", job, "--json", *self.options],
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: Path("pids.0").exists() and Path("pids.1").exists())
        return process

    def test_each_rank_gets_its_variables_and_the_cpus_on_record(self):
        job = write_job(f"echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $MASTER_ADDR:$MASTER_PORT; {SHOW_CPUS}")
        case = self.run(job, env={"LOCAL_RANK": 5, "LOCAL_WORLD_SIZE": 8})
        log = log_of(case)
        assert len(set(re.findall(r"^(\d): \1/2 \1/2 127.0.0.1:(\d+)$", log, re.M))) == 2
        recorded = json.loads((Path(case["dir"]) / "placement.json").read_text())["ranks"]
        assert dict(re.findall(r"^(\d): cpus=(.*)$", log, re.M)) == {str(r["rank"]): r["cpus"] for r in recorded}
        assert ids(recorded[0]["cpus"]) | ids(recorded[1]["cpus"]) <= set(CPUS)
        assert recorded[0]["cpus"] != recorded[1]["cpus"] or recorded[0]["warnings"]

    def test_arguments_arrive_byte_for_byte(self):
        words = [
            "",
            'it\'s "quoted"',
            "$(touch pwned)",
            "`id`",
            "two\nlines",
            ":",
            "$$",
            "$local_rank",
            "--",
            "-np",
            "\\n",
            "é\t",
            " ",
        ]
        script = 'printf "%s\\0" "$@" "$ODD" > "args.$RANK"'
        job = write_job(["sh", "-c", script, "sh", *words, "$${rank}", "${rank}"], "env.ODD = '$x;\"${local_rank}'")
        self.run(job, "--out", "r$$ü n$local_rank")
        for rank in ("0", "1"):
            assert Path(f"args.{rank}").read_text().split("\0")[:-1] == [*words, "${rank}", rank, f'$x;"{rank}']
        assert not Path("pwned").exists()

    def test_lines_of_different_ranks_never_mix(self):
        piecemeal = """
            for i in $(seq 30); do
                printf "<$RANK"; printf warn >&2; head -c 20000 /dev/zero | tr "\\0" $RANK; echo ">"; echo >&2
            done
            printf end
        """
        lines = [line for line in log_of(self.run(write_job(piecemeal))).splitlines() if re.match(r"\d: ", line)]
        expected = [line for r in "01" for line in [f"{r}: <{r * 20001}>", f"{r}: warn"] * 30 + [f"{r}: end"]]
        assert sorted(lines) == sorted(expected)

    def test_a_failing_rank_is_named_and_ends_the_others(self):
        fail = "if [ $RANK = 1 ]; then until [ -e pids.0 ]; do sleep 0.05; done; echo boom; exit 7; fi; sleep 300"
        case = self.run(write_job(LINGER + fail), status=1)
        assert case["exit_code"] == 7
        assert case["reasons"] == ["rank 1 failed first: it exited with status 7"]
        assert not any(map(is_alive, noted_pids()))

    def test_ctrl_c_ends_everything_and_leaves_a_result(self):
        process = self.start(write_job(LINGER + "trap 'exit 0' TERM; sleep 300 & wait"))
        process.send_signal(signal.SIGINT)
        (case,) = json.loads(process.communicate(timeout=60)[0])["cases"]
        assert process.returncode == 1
        assert "interrupted" in case["reasons"][0]
        assert json.loads((Path(case["dir"]) / "result.json").read_text())["verdict"] == "fail"
        assert not any(map(is_alive, noted_pids()))

    def test_ranks_do_not_outlive_a_killed_shunter(self):
        process = self.start(write_job(LINGER + "sleep 300"))
        process.kill()
        process.communicate()
        wait_until(lambda: not any(map(is_alive, noted_pids())))
