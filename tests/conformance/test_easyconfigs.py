"""EasyBuild's own answers on two real trees. SHUNTER_EASYCONFIGS names a folder that holds both, by commit."""

import json
import os
from pathlib import Path

import pytest

from easyconfigs import listing
from harness import corpus, shunter, shunter_json

OF_2023, OF_2026 = "8070d5cba3", "9ba1c109b9"


def tree(commit):
    path = Path(os.environ.get("SHUNTER_EASYCONFIGS", "/nowhere"), commit)
    if not path.is_dir():
        pytest.skip(f"no easyconfigs of {commit}; see docs/stack.md")
    return path


def pull_request():
    return json.loads(corpus("easybuild/horovod-18266.json").read_text())


def test_every_file_reads_and_resolves_as_in_easybuild():
    expected = [json.loads(line) for line in corpus("easybuild/easyconfigs-expected.jsonl").read_text().splitlines()]
    rows, warnings = listing(tree(OF_2026), options=["--arch", "x86_64"])
    assert (len(rows), warnings) == (11153, "")
    assert [row for row in expected if rows[Path(row["file"]).name] != row] == []


@pytest.mark.parametrize(("commit", "key"), [(OF_2023, "parent"), (OF_2026, "head")])
def test_gaps_of_horovod(commit, key):
    expected = {each["file"]: each for each in pull_request()[key]["pytorch"]}
    found = shunter_json("stack", "gaps", "Horovod", "--for", "PyTorch", "--tree", tree(commit))
    assert found["lacking"] == sorted(file for file, each in expected.items() if not each["horovod"])
    assert {each["file"]: (each["covered_by"], bool(each["cuda"])) for each in found["builds"]} == {
        file: (each["horovod"], each["cuda"]) for file, each in expected.items()
    }


def test_the_six_files_of_the_pull_request_and_not_the_seventh():
    request = pull_request()
    derive = ("stack", "derive", "Horovod", "--version", "0.28.1", "--for", "PyTorch", "--tree", tree(OF_2023))
    bases = [Path(each["dependencies"][-1]["file"]).name for each in request["added"]]
    shunter(*derive, "--out", "out", *(f"--only={base}" for base in bases))
    shunter(*derive, "--out", "out", "--only", "PyTorch-1.13.1-foss-2022a-CUDA-11.7.0.eb", status=2)
    assert sorted(os.listdir("out")) == sorted(each["file"] for each in request["added"])
    rows, _ = listing("out", tree(OF_2023))
    checksums = [each["value"] for each in request["beyond_substitution"] if "value" in each]
    for added in request["added"]:
        assert rows[added["file"]] == {key: added[key] for key in rows[added["file"]]}
        text = Path("out", added["file"]).read_text()
        assert all(each in text for each in [*checksums, "HOROVOD_WITH_PYTORCH=1"])
        assert ".patch" not in text
