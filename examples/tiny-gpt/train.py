"""Train a small GPT with DistributedDataParallel, on text made up by a Markov chain."""

import argparse
import os
import sys
import time

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

VOCABULARY = 64
CONTEXT = 64
WIDTH = 64
HEADS = 4
LAYERS = 2
BATCH = 16
LOG_EVERY = 10


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor, future: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        x = x + self.attention(normed, normed, normed, attn_mask=future, need_weights=False)[0]
        return x + self.mlp(x)


class Gpt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.zeros(CONTEXT, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, tokens: Tensor) -> Tensor:
        future = torch.ones(CONTEXT, CONTEXT, dtype=torch.bool, device=tokens.device).triu(1)
        x = self.tokens(tokens) + self.positions
        for block in self.blocks:
            x = block(x, future)
        return self.head(x)


def make_batch(successors: Tensor) -> Tensor:
    """Sequences in which each token is followed by one of its few successors."""
    choices = torch.randint(successors.shape[1], (CONTEXT, BATCH))
    columns = [torch.randint(VOCABULARY, (BATCH,))]
    for choice in choices:
        columns.append(successors[columns[-1], choice])
    return torch.stack(columns, dim=1)


def join_job() -> torch.device:
    """NCCL needs a GPU for each rank; with fewer, the job trains on the CPUs."""
    narrowed = "SHUNTER_LOCAL_RANK" in os.environ
    gpus_needed = 1 if narrowed else int(os.environ["LOCAL_WORLD_SIZE"])
    if torch.cuda.device_count() >= gpus_needed:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        dist.init_process_group("nccl")
        return device
    dist.init_process_group("gloo")
    return torch.device("cpu")


def weights_agree(model: nn.Module) -> bool:
    own = torch.cat([parameter.detach().flatten() for parameter in model.parameters()])
    gathered = [torch.empty_like(own) for _ in range(dist.get_world_size())]
    dist.all_gather(gathered, own)
    return all(torch.equal(own, other) for other in gathered)


def train(model: nn.Module, successors: Tensor, steps: int, device: torch.device) -> list[float]:
    """Returns the loss at the first and at each logged step, averaged over the ranks."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    losses = []
    since, last_logged = time.perf_counter(), 0
    for step in range(1, steps + 1):
        batch = make_batch(successors).to(device)
        loss = functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % LOG_EVERY == 0 or step in (1, steps):
            total = loss.detach().clone()
            dist.all_reduce(total)
            losses.append(total.item() / dist.get_world_size())
            tokens = (step - last_logged) * BATCH * CONTEXT * dist.get_world_size()
            rate = tokens / (time.perf_counter() - since)
            say(f"step {step}/{steps}  loss: {losses[-1]:.4f}  tokens/s: {rate:.0f}")
            since, last_logged = time.perf_counter(), step
    return losses


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    steps = parser.parse_args().steps
    device = join_job()
    say(f"{dist.get_world_size()} ranks, backend {dist.get_backend()}, PyTorch {torch.__version__}")

    torch.manual_seed(0)
    successors = torch.randint(VOCABULARY, (VOCABULARY, 4))
    model = DistributedDataParallel(Gpt().to(device))
    torch.manual_seed(1 + dist.get_rank())  # each rank draws its own batches
    losses = train(model, successors, steps, device)

    if not weights_agree(model):
        sys.exit("the ranks ended with different weights")
    if losses[-1] < losses[0]:
        say(f"the loss fell from {losses[0]:.2f} to {losses[-1]:.2f}")
    say("training done")
    dist.barrier()
    dist.destroy_process_group()
    # gloo's threads may still be freeing tensors, and abort or hang if Python shuts down under them.
    os._exit(0)


if __name__ == "__main__":
    main()
