"""The wrapper, against numactl and hwloc."""

from collections.abc import Iterator
from pathlib import Path

import fake_node
from timing import BIND, PLAIN, Command, Figure, compare, median_seconds


def as_rank(size: int) -> dict[str, str]:
    return {**PLAIN, "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": str(size)}


def on_fake_node(root: Path) -> tuple[Command, Command, dict[str, str]]:
    """Both are asked for the CPUs beside the first GPU."""
    env = {**as_rank(8), "HWLOC_FSROOT": str(root), "HWLOC_COMPONENTS": "linux,stop"}
    return [BIND, "--sysroot", root, "--dry-run", "--json"], ["hwloc-calc", "pci=0000:1a:00.0"], env


def figures(work: Path) -> Iterator[Figure]:
    numactl = ["numactl", "-N0", "-m0", "true"]
    yield compare("shunter-bind / numactl", [BIND, "--", "true"], numactl, 1.25, 200, as_rank(2), work)
    own, peer, env = on_fake_node(fake_node.build(work / "dgx-b300", fake_node.presets()["dgx-b300"]))
    yield compare("dgx-b300 dry run / hwloc-calc", own, peer, 0.2, 20, env, work)
    print_growth(work)


def print_growth(work: Path) -> None:
    print("\nA dry run for one of 8 ranks, on two sockets with 8 GPUs and 8 NICs:")
    print(f"{'CPUs':>6}{'shunter-bind':>15}{'hwloc-calc':>15}")
    for cpus in (16, 64, 256, 1024):
        own, peer, env = on_fake_node(fake_node.build(work / f"cpus-{cpus}", fake_node.dgx(cpus // 4)))
        ours, theirs = median_seconds([own, peer], 10, env, work)
        print(f"{cpus:6}{1000 * ours:12.2f} ms{1000 * theirs:12.2f} ms", flush=True)
