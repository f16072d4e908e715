"""Real Chromium, ReFrame and Slurm. It runs inside tests/support/with-slurm."""

import json
import re
from pathlib import Path

from harness import ROOT, SHUNTER, call, environment, need, run_case, shunter, shunter_json, tool
from run_records import rate_job, write_record

# Loads the page as a reader would, in a frame of the given width, and says what is on it.
INSPECTOR = """<iframe src="shunter-report.html" width="{width}" onload="
  const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
  const isOutside = text => {{
    const own = text.getBoundingClientRect(), chart = text.closest('svg').getBoundingClientRect();
    return own.left < chart.left - 1 || own.right > chart.right + 1;
  }};
  document.body.textContent = 'FOUND' + JSON.stringify({{
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    charts: all('.chart').filter(chart => chart.getBoundingClientRect().height > 40).length,
    cut_labels: all('.chart text').filter(isOutside).length,
    injected: all('img, script').length,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    fail_colour: getComputedStyle(all('.badge.fail')[0]).backgroundColor,
  }}) + 'END'"></iframe>"""


def test_the_page_in_chromium():
    need("chromium")
    for hour in range(8):
        write_record("shunter-runs", hour, 500 + hour % 3)
    rate_job("reference = 500", "labels.note = '<img src=x>'", "echo '<script></script>'; echo rate: $RATE")
    run_case("job.toml", "--set", "env.RATE=400", status=1)
    shunter("compare", "job.toml", "--vary", "env.RATE=500,600", "--repeat", "2")
    shunter("report")
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    browser += ["--allow-file-access-from-files", f"--user-data-dir={Path('profile').resolve()}", "--dump-dom"]
    for width in (1200, 400):
        Path("inspect.html").write_text(INSPECTOR.format(width=width))
        dom = call(*browser, Path("inspect.html").resolve().as_uri(), timeout=300).stdout
        assert json.loads(re.search(r"FOUND(\{.*\})END", dom)[1]) == {
            "overflows": False,
            "charts": 3,
            "cut_labels": 0,
            "injected": 0,
            "fetched": 0,
            "fail_colour": "rgb(194, 47, 47)",
        }


def test_the_reframe_example_and_the_columns_of_its_performance_log():
    def reframe(rate, status):
        job = Path(rate_job("reference = 500", f"env.RATE = '{rate}'")).resolve()
        env = {"PATH": f"{SHUNTER.parent}:{environment()['PATH']}", "HOME": Path.cwd()}
        check = ROOT / "examples/reframe/shunter_check.py"
        return call(tool("reframe", "reframe"), "-c", check, "-r", "-S", f"job_file={job}", env=env, status=status)

    reframe(510, 0)
    (log,) = Path("perflogs").rglob("*.log")
    theirs = [line.split("|") for line in log.read_text().splitlines()]
    ours = [line.split("|") for line in shunter("report", "--perflog", "-").stdout.splitlines()]
    assert ours[0] == theirs[0] and len(ours[1]) == len(theirs[1])
    value = ours[0].index("rate_value")
    assert float(theirs[1][value]) == float(ours[1][value]) == 510
    assert "worse than the reference 500" in reframe(400, 1).stdout


def test_under_slurm_all_arms_share_one_allocation():
    Path("site.toml").write_text('name = "lab"\nscheduler = "slurm"\n')
    rate_job('reference = "history"', "resources.time_limit = '5m'", "echo $RATE >>order; echo rate: $RATE")
    options = ["--site", "site.toml", "--vary", "env.RATE=100,200", "--repeat", "2"]
    assert shunter_json("compare", "job.toml", *options, timeout=600)["winner"] == "200"
    assert Path("order").read_text().split() == ["100", "200", "200", "100"]
    runs = shunter_json("history")["runs"]
    ((job, node),) = {(run["slurm_job"], *run["nodes"]) for run in runs}
    assert job and node.startswith("node")
    assert [run["labels"]["shunter.arm"][-3:] for run in runs] == ["100", "200", "200", "100"]
