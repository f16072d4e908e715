"""Checks Horovod's all-reduce, then trains a small model on random data and reports the samples/s of all ranks."""

import argparse
import sys
import time

import horovod.torch as hvd
import torch

WIDTH = 512
CLASSES = 10
STEPS_PER_ROUND = 5


def say(text: str) -> None:
    if hvd.rank() == 0:
        print(text, flush=True)


def choose_device() -> torch.device:
    if torch.cuda.device_count() < hvd.local_size():
        return torch.device("cpu")
    torch.cuda.set_device(hvd.local_rank())
    return torch.device("cuda", hvd.local_rank())


def check_all_reduce(ranks: int, device: torch.device) -> None:
    """With the wrong MPI each rank is a world of its own, and its sums are right all the same."""
    if hvd.size() != ranks:
        sys.exit(f"Horovod has {hvd.size()} ranks, not {ranks}: is it built with this MPI?")
    ramp = torch.arange(1024, dtype=torch.float32, device=device)
    total = hvd.allreduce(ramp * (hvd.rank() + 1), op=hvd.Sum)
    if not torch.allclose(total, ramp * (ranks * (ranks + 1) / 2)):
        sys.exit(f"the all-reduce is wrong on rank {hvd.rank()}")
    say(f"the all-reduce is right on {ranks} ranks")


def train(batch: int, rounds: int, device: torch.device) -> None:
    torch.manual_seed(hvd.rank())
    model = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, CLASSES)).to(
        device
    )
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)
    optimizer = hvd.DistributedOptimizer(
        torch.optim.SGD(model.parameters(), lr=0.05), named_parameters=model.named_parameters()
    )
    inputs = torch.randn(batch, WIDTH, device=device)
    labels = torch.randint(CLASSES, (batch,), device=device)
    for done in range(1, rounds + 1):
        started = time.perf_counter()
        for _ in range(STEPS_PER_ROUND):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
            loss.backward()
            optimizer.step()
        last_loss = loss.item()  # waits for the GPU
        rate = STEPS_PER_ROUND * batch * hvd.size() / (time.perf_counter() - started)
        say(f"step {done}/{rounds}  loss: {last_loss:.4f}  samples/s: {rate:.1f}")

    weights = model[-1].weight.detach()
    if not all(torch.allclose(weights, other) for other in hvd.allgather(weights.unsqueeze(0))):
        sys.exit("the ranks' weights differ, so their gradients were not averaged")
    say("the ranks hold equal weights")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=64, help="samples for each rank and step")
    parser.add_argument("--rounds", type=int, default=10, help="how often to report")
    parser.add_argument("--ranks", type=int, required=True, help="how many there must be")
    arguments = parser.parse_args()
    hvd.init()
    device = choose_device()
    check_all_reduce(arguments.ranks, device)
    train(arguments.batch, arguments.rounds, device)
    hvd.shutdown()


if __name__ == "__main__":
    main()
