"""The formats of `shunter report`."""

import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from harness import run_case, shunter
from run_records import rate_job, write_record

RUNS = Path("shunter-runs")
MARKUP = "<script>alert(1)</script>\"'&]]>|`[x](http://a.example)@all\x01\uffff\n# x"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def of_class(self, name):
        return [attributes for _, attributes in self.tags if attributes.get("class") == name]


def report(option, *more):
    return shunter("report", option, "-", *more).stdout


def test_the_page_has_verdicts_steps_history_placement_and_needs_nothing_else():
    for hour, rate in enumerate([500, 501, 499, 500, 502, 450, 451]):
        write_record(RUNS, hour, rate)
    rate_job("skip = 1\nreference = 500", program="for v in 1 449 450 451; do echo rate: $v; done")
    run_case("job.toml", status=1)
    (RUNS / "killed").mkdir()
    (RUNS / "killed/job.toml").touch()
    shunter("report")
    html = Path("shunter-report.html").read_text()
    page = Page(html)
    for part in ("0 of 1 case passed", "worse than the reference", "rate fell by 10.0%", "1 run has no result"):
        assert part in page.text
    assert "A square is a CPU" in page.text
    assert [len(curve["points"].split()) for curve in page.of_class("curve")] == [4, 8]
    assert [len(page.of_class(name)) for name in ("band", "warm-up", "failed", "shift")] == [9, 1, 1, 1]
    assert not re.search(r'https?:|src=|url\(|href="[^#]|<script', html)


def test_a_long_log_makes_a_small_chart_that_keeps_its_spike():
    folder = write_record(RUNS, 0)
    (folder / "output.log").write_text("0: rate: 500\n" * 9000 + "0: rate: 9500\n" + "0: rate: 500\n" * 9000)
    page = Page(report("--html"))
    assert len(page.of_class("curve")[0]["points"].split()) <= 400
    heights = [float(point.split(",")[1]) for point in page.of_class("spread")[0]["points"].split()]
    assert len(set(heights)) == 2 and max(heights) - min(heights) > 90


def test_samples_are_drawn_on_the_scale_that_was_judged():
    run_case(rate_job("scale = 1000", "env.RATE = '7'"))
    assert "<title>7000</title>" in report("--html")


def test_names_and_log_lines_stay_text():
    cause = {"kind": MARKUP, "summary": MARKUP, "rank": 3, "node": MARKUP, "text": MARKUP, "advice": MARKUP}
    fields = {"verdict": "fail", "job": MARKUP, "site": MARKUP, "reasons": [MARKUP], "notes": [MARKUP], "cause": cause}
    folder = write_record(RUNS, 0, 1e308, {MARKUP: MARKUP}, **fields)
    record = folder / "result.json"
    record.write_text(record.read_text().replace("tokens/s", json.dumps(MARKUP)[1:-1]))
    (folder / "output.log").write_bytes(MARKUP.encode() + b"\xff\nrate: -1e308\nrate: 1e308\n")
    rank = {"host": MARKUP, "cpus": "0-3", "mem_policy": MARKUP, "nics": [{"name": MARKUP, "pci": MARKUP}]}
    (folder / "placement.json").write_text(json.dumps({"ranks": [rank]}))

    html = report("--html")
    assert "script" not in {tag for tag, _ in Page(html).tags}
    assert "<script>alert(1)</script>\"'&]]>" in Page(html).text and "(rank 3, node <script>" in Page(html).text
    assert not re.search(r"[ ,\"ML]-?(nan|inf)\b", html)
    (case,) = ElementTree.fromstring(report("--junit")).iter("testcase")
    assert case.get("name").startswith("<script>alert(1)</script>\"'&]]>|")
    markdown = report("--markdown")
    assert not re.search(r"<|@all|http://|(?<!\\)[`\[]|^# x", markdown, re.M)
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")} == {9}
    assert len({line.count("|") for line in report("--perflog").splitlines()}) == 1


def test_each_format_holds_the_latest_run_of_each_case():
    first = write_record(RUNS, 0, 400, verdict="fail", reasons=["slow"])
    write_record(RUNS, 1, 510, seconds=2.5)
    write_record(RUNS, 2, 7, job="broken", verdict="fail", exit_code=1, reasons=["it crashed"])
    shunter("report", "--junit", "j.xml", "--bencher", "b.json", "--perflog", "p.log", "--markdown", "m.md")

    suite = ElementTree.parse("j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite[0].get("time")) == ("2", "1", "2.500")
    assert suite.find("testcase[@name='broken']/failure").get("message") == "it crashed"
    assert json.loads(Path("b.json").read_text()) == {"test": {"rate": {"value": 510}}}
    assert "| pass | test | local | rate | 510 tokens/s | 500, at least 475 | +2.0% | ▁█ |" in Path("m.md").read_text()
    rows = list(csv.DictReader(Path("p.log").read_text().splitlines(), delimiter="|"))
    assert [row["result"] for row in rows] == ["fail", "pass", "fail"]
    columns = [rows[1][f"rate_{part}"] for part in ("value", "unit", "ref", "lower_thres", "upper_thres")]
    assert columns == ["510", "tokens/s", "500", "-0.05", "None"]

    assert "| 400 tokens/s | 500, at least 475 | -20.0% |  |" in report("--markdown", first)
    assert "1 of 1 case passed" in report("--markdown", "--job", "test")


def test_nothing_to_report_and_bad_places_are_errors():
    assert "no finished run" in shunter("report", status=2).stderr
    folder = write_record(RUNS, 0)
    assert "cannot write" in shunter("report", "--html", "no/such.html", status=2).stderr
    assert "two formats" in shunter("report", "--html", "-", "--junit", "-", status=2).stderr
    assert "cannot be given together" in shunter("report", folder, "--job", "x", status=2).stderr
