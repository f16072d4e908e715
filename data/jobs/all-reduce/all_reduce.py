"""Time all-reduces of one size over all ranks, and check their sums."""

import argparse
import os
import sys
import time

import torch
import torch.distributed as dist

CALLS_PER_ROUND = 5


def join_job(wanted: str) -> torch.device:
    narrowed = "SHUNTER_LOCAL_RANK" in os.environ
    has_gpus = torch.cuda.device_count() >= (1 if narrowed else int(os.environ["LOCAL_WORLD_SIZE"]))
    if wanted == "gpu" and not has_gpus:
        sys.exit("there is not a GPU for each rank; --set vars.device=cpu measures the CPUs")
    if wanted == "cpu" or not has_gpus:
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl")
    return device


def finish_queued_work(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def seconds_per_call(buffer: torch.Tensor) -> float:
    """Of the slowest rank."""
    buffer.zero_()  # stays zero, so no number of calls overflows it
    dist.barrier()
    finish_queued_work(buffer.device)
    start = time.perf_counter()
    for _ in range(CALLS_PER_ROUND):
        dist.all_reduce(buffer)
    finish_queued_work(buffer.device)
    seconds = torch.tensor(time.perf_counter() - start, device=buffer.device)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(seconds) / CALLS_PER_ROUND


def wrong_sums(buffer: torch.Tensor) -> int:
    """Over all ranks. The terms are small integers, which add exactly in any order."""
    period = 7
    buffer.fill_(1 + dist.get_rank() % period)
    dist.all_reduce(buffer)
    wrong = (buffer != sum(1 + rank % period for rank in range(dist.get_world_size()))).sum()
    dist.all_reduce(wrong)
    return int(wrong)


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=float, default=1024, help="size of the buffer")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--device", choices=["gpu", "cpu", "auto"], default="auto")
    options = parser.parse_args()
    ranks = int(os.environ["WORLD_SIZE"])
    if ranks < 2:
        sys.exit("an all-reduce needs at least two ranks; raise resources.nodes or resources.ranks_per_node")

    device = join_job(options.device)
    buffer = torch.empty(max(1, int(options.mib * 2**20) // 4), dtype=torch.float32, device=device)
    size = 4 * buffer.numel()
    say(f"{ranks} ranks, backend {dist.get_backend()}, {size} bytes, PyTorch {torch.__version__}")
    for number in range(1, options.rounds + 1):
        seconds = seconds_per_call(buffer)
        # As nccl-tests counts it: what each rank of a ring sends, so that it compares with the speed of a link.
        bus_bytes = size * 2 * (ranks - 1) / ranks
        say(f"round {number}/{options.rounds}  ms: {seconds * 1e3:.3f}  bus GB/s: {bus_bytes / seconds / 1e9:.5g}")

    wrong = wrong_sums(buffer)
    say(f"{wrong} WRONG SUMS" if wrong else "sums verified")
    dist.barrier()
    dist.destroy_process_group()
    # gloo's threads may still be freeing tensors, and abort or hang if Python shuts down under them.
    os._exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
