"""`shunter site init` on a real Slurm."""

from harness import explained, need, run_case, shunter, write_job


def test_a_drafted_site_runs_a_job():
    need("sinfo")
    shunter("site", "init", "--out", "site.toml")
    job = write_job(["true"])
    (case,) = explained(job, "--site", "site.toml")
    assert [case[key]["value"] for key in ("site.name", "slurm.partition", "node.gpus")] == ["lab", "gpu", 4]
    # These nodes' GPUs exist only in Slurm, and the preflight would find none.
    assert run_case(job, "--site", "site.toml", "--set", "node.gpus=0")["verdict"] == "pass"
