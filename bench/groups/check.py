"""Checking a Megatron command line, against starting Python."""

from collections.abc import Iterator
from pathlib import Path

from timing import PLAIN, SHUNTER, Command, Figure, compare

LLAMA3_70B = """
--num-layers 80 --hidden-size 8192 --ffn-hidden-size 28672 --num-attention-heads 64 --group-query-attention
--num-query-groups 8 --seq-length 8192 --max-position-embeddings 8192 --vocab-size 128256 --swiglu
--normalization RMSNorm --position-embedding-type rope --disable-bias-linear --untie-embeddings-and-output-weights
--tensor-model-parallel-size 4 --sequence-parallel --pipeline-model-parallel-size 8
--num-layers-per-virtual-pipeline-stage 5 --micro-batch-size 1 --global-batch-size 1024 --bf16
--use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather --train-iters 1000 --eval-interval 1000
--lr 3e-4 --min-lr 3e-5 --mock-data --tokenizer-type NullTokenizer
"""


def figures(work: Path) -> Iterator[Figure]:
    check: Command = [SHUNTER, "check", "--world-size", "256", "--gpu", "h100", "--", *LLAMA3_70B.split()]
    env = {**PLAIN, "CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    yield compare("check / python3 -c pass", check, ["/usr/bin/python3", "-c", "pass"], 2, 20, env, work)
