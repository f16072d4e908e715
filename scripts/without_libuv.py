"""A sitecustomize for Debian's PyTorch, which is built without libuv yet asks for it in every rendezvous."""

import functools
import sys

import torch.distributed as dist

if hasattr(dist.TCPStore, "libuvBackend"):
    plain_store = functools.partial(dist.TCPStore, use_libuv=False)
    for name in ("torch.distributed", "torch.distributed.rendezvous"):
        vars(sys.modules[name])["TCPStore"] = plain_store
