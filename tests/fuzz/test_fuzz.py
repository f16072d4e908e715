"""A short seeded pass of each libFuzzer target. With FUZZ_SECONDS, a long one that keeps its corpus."""

import os
import re
from pathlib import Path

import pytest

import fuzz_seeds
from harness import ROOT, call

BUILD = ROOT / "build-fuzz"
TARGETS = sorted(path.stem for path in (ROOT / "tests/fuzz/targets").glob("*.cpp"))
SECONDS = int(os.environ.get("FUZZ_SECONDS", "0"))
RUNS = 3000  # each seed counts too, and twice when libFuzzer looks for a leak


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_crashes_it_or_breaks_a_property(target):
    seeds, words = getattr(fuzz_seeds, target)()
    paths = [Path(f"seed{number}") for number in range(len(seeds))]
    for path, seed in zip(paths, seeds, strict=True):
        path.write_bytes(seed.encode())
    Path("words").write_text("".join('"' + "".join(f"\\x{b:02x}" for b in word.encode()) + '"\n' for word in words))

    kept = BUILD / "corpus" / target
    kept.mkdir(parents=True, exist_ok=True)
    length = [f"-max_total_time={SECONDS}", kept] if SECONDS else [f"-runs={RUNS}", "-seed=1"]
    options = [f"-seed_inputs={','.join(map(str, paths))}", "-dict=words", "-timeout=60", f"-artifact_prefix={kept}-"]
    said = call(BUILD / f"bin/fuzz-{target}", *options, *length, timeout=SECONDS + 900).stderr

    # A target that is not instrumented, or never reaches its parser, finds nothing new.
    first, last = (int(re.search(rf"{stage} .*ft: (\d+)", said)[1]) for stage in ("INITED", "DONE"))
    assert last > first or SECONDS
