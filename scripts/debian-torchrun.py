"""torchrun for a distribution's PyTorch. Debian builds it without libuv, which torchrun asks for regardless."""

import functools
import importlib

import torch.distributed as dist

if hasattr(dist.TCPStore, "libuvBackend"):
    dist.TCPStore = functools.partial(dist.TCPStore, use_libuv=False)
importlib.import_module("torch.distributed.run").main()
