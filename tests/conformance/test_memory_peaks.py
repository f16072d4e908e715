"""The memory estimate against peaks that were measured on real GPUs."""

import json
import statistics

import pytest

from harness import corpus, shunter

LARGE = 8e9


def relative_error(line):
    report = check(line)
    stages = report["memory"]["stages"]
    assert report["memory"]["peak_bytes"] == max(stages)
    # The pipeline is the outermost dimension of Megatron's ranks.
    return stages[line["rank"] * len(stages) // line["world_size"]] / line["measured_bytes"] - 1


def check(line):
    flags = [*line["args"], "--eval-interval", "1000"]
    env = {} if "--use-megatron-fsdp" in flags else {"CUDA_DEVICE_MAX_CONNECTIONS": 1}
    return json.loads(
        shunter("check", "--json", "--world-size", line["world_size"], "--", *flags, env=env, status=None).stdout
    )


def errors(is_wanted):
    lines = [json.loads(text) for text in corpus("megatron/memory.jsonl").read_text().splitlines()]
    found = [(relative_error(line), line) for line in lines if is_wanted(line["measured_bytes"])]
    for error, line in sorted(found, key=lambda pair: -pair[1]["measured_bytes"]):
        print(f"{line['measured_bytes'] / 1e9:7.2f} GB {error:+6.1%} {line['gpu']} {line['source'].split('/')[-2]}")
    sizes = [abs(error) for error, _ in found]
    print(f"{len(sizes)} peaks: median {statistics.median(sizes):.1%}, worst {max(sizes):.1%}")
    return sizes


def test_large_peaks_are_as_near_as_the_manual_says():
    sizes = errors(lambda measured: measured > LARGE)
    assert statistics.median(sizes) < 0.05
    assert max(sizes) < 0.15


@pytest.mark.release
def test_the_peaks_of_toy_models_are_near_too():
    sizes = errors(lambda measured: measured <= LARGE)
    assert statistics.median(sizes) < 0.1
    assert max(sizes) < 0.35
