"""Runs a shunter job as a ReFrame check, with shunter's verdict as its sanity and shunter's metrics as its own.

reframe -c shunter_check.py -r -S job_file=/path/to/job.toml -S runs=/path/to/history
"""

import json
import os
import shlex
from typing import Any

import reframe
import reframe.utility.sanity as sanity
from reframe.core.builtins import run_before, sanity_function, variable


@reframe.simple_test
class ShunterCheck(reframe.RunOnlyRegressionTest):
    job_file = variable(str, value="../probe/job.toml", loggable=False)  # relative to this file
    site_file = variable(str, value="", loggable=False)
    runs = variable(str, value="~/shunter-runs", loggable=False)  # ReFrame removes its stage folder

    valid_systems = ["*"]  # noqa: RUF012
    valid_prog_environs = ["*"]  # noqa: RUF012
    sourcesdir = None
    local = True  # shunter submits the job itself
    executable = "shunter"

    @run_before("run")
    def set_arguments(self) -> None:
        def path(name: str) -> str:
            return shlex.quote(os.path.join(self.prefix, os.path.expanduser(name)))

        self.executable_opts = ["run", path(self.job_file), "--out", path(self.runs), "--quiet", "--json"]
        if self.site_file:
            self.executable_opts += ["--site", path(self.site_file)]

    def cases(self) -> list[dict[str, Any]]:
        with open(os.path.join(self.stagedir, sanity.evaluate(self.stdout))) as output:
            text = output.read()
        return json.loads(text)["cases"] if text else []

    @sanity_function
    def shunter_passed_it(self) -> object:
        cases = self.cases()
        reasons = [f"{case['name']}: {reason}" for case in cases for reason in case["reasons"]]
        message = "; ".join(reasons) or "shunter started nothing; see its standard error"
        passed = bool(cases) and self.job.exitcode == 0
        return sanity.assert_true(passed, msg=message.replace("{", "{{").replace("}", "}}"))

    @run_before("performance")
    def take_metrics(self) -> None:
        cases = self.cases()
        for case in cases:
            for name, metric in case["metrics"].items():
                key = name if len(cases) == 1 else f"{case['name']} {name}"
                self.perf_variables[key] = sanity.make_performance_function(
                    sanity.defer(metric["value"]), metric["unit"]
                )
