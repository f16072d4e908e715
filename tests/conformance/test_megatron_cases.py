"""Command lines that Megatron-LM itself has judged, read in place from SHUNTER_CORPUS."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import ROOT, corpus, shunter


def answer_for(case):
    done = shunter(
        "check", "--json", "--world-size", case["world_size"], "--", *case["args"], env=case["env"], status=None
    )
    answer = json.loads(done.stdout)
    assert done.returncode == {"accept": 0, "reject": 1}[answer["verdict"]]
    return answer


def disagreement(case, answer):
    errors = [problem for problem in answer["problems"] if problem["severity"] == "error"]
    if case["verdict"] == "accept" and (answer["changed"], answer["derived"]) != (case["changed"], case["derived"]):
        return f"changed {answer['changed']}, derived {answer['derived']}"
    if case["verdict"] == "accept" and "later" not in case:
        # The labels end before the model is built, which is where Megatron finds this fault.
        return [error["message"] for error in errors if error["rule"] != "attention.heads-per-group"]
    blamed = {flag for error in errors for flag in error["flags"]}
    return None if blamed & set(case.get("later", case)["flags"]) else f"blames {blamed}"


def test_every_case_gets_megatrons_answer():
    cases = [json.loads(line) for line in corpus("megatron/cases.jsonl").read_text().splitlines()]
    assert cases
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(answer_for, cases))
    found = {case["id"]: disagreement(case, answer) for case, answer in zip(cases, answers, strict=True)}
    assert {name: what for name, what in found.items() if what} == {}


def test_the_built_in_flag_table_is_megatrons():
    def essence(path):
        flags = json.loads(path.read_text())["flags"]
        return [(f["options"], f["dest"], f.get("action", "store"), f.get("choices"), f.get("default")) for f in flags]

    assert essence(ROOT / "data/megatron-flags.json") == essence(corpus("megatron/flags.json"))
