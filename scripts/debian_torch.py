"""A sitecustomize for Debian's PyTorch packages, whose torchrun does not start as shipped."""

import functools
import sys

import torch.distributed as dist

# Debian 13's is built without libuv, yet asks for it in every rendezvous.
if hasattr(dist.TCPStore, "libuvBackend"):
    plain_store = functools.partial(dist.TCPStore, use_libuv=False)
    for name in ("torch.distributed", "torch.distributed.rendezvous"):
        vars(sys.modules[name])["TCPStore"] = plain_store
else:
    # Debian 12's looks up its default, "redirect nothing", among a flag's members. Python 3.11 no longer lists 0.
    from torch.distributed.elastic.multiprocessing import Std

    Std.from_str = lambda text: Std(int(text))
