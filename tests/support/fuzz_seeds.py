"""Where each fuzz target starts: valid inputs, and words that mutation would hardly find."""

import json
import re
from pathlib import Path

import fake_node
from fake_node import Gpu, Nic, Node
from harness import ROOT, shunter


def id_lists():
    return ["0-15,64-79", "3", "", "65535", "0x00ff", "ffffffff,00000000,0000000f"], ["2147483647", "0x"]


def visible_devices():
    seeds = [
        "CUDA_VISIBLE_DEVICES=2,0\nCUDA_DEVICE_ORDER=PCI_BUS_ID",
        "CUDA_VISIBLE_DEVICES=GPU-2bcd,MIG-1234,-1,0",
        "ROCR_VISIBLE_DEVICES=GPU-3bcdef0123456789,1,0\nHIP_VISIBLE_DEVICES=2,0",
        "GPU_DEVICE_ORDINAL=1\nZE_AFFINITY_MASK=0.0,2\nZE_FLAT_DEVICE_HIERARCHY=COMPOSITE",
    ]
    return seeds, ["NoDevFiles", "MIG-GPU-", "FLAT"]


def slurm_tasks():
    step = "SLURM_JOB_ID=1\nSLURM_LOCALID=1\nSLURM_NODEID=2\nSLURM_PROCID=5\nSLURM_STEP_TASKS_PER_NODE="
    seeds = [step + "2(x3),1", step + "8,4(x100000),2", "LOCAL_RANK=0\nLOCAL_WORLD_SIZE=4\nRANK=6\nWORLD_SIZE=8"]
    names = re.findall(r'"([A-Z][A-Z_0-9]{3,})"', (ROOT / "src/bind/identity.cpp").read_text())
    return seeds, [f"\n{name}=1" for name in sorted(set(names))]


def sysfs_values():
    seeds = []
    for vendor, nic in (("nvidia", "mlx5_0"), ("amd", "cxi0"), ("intel", "rdmap0")):
        gpus = [Gpu("0000:10:00.0", 1, vendor, switch=0), Gpu("0000:20:00.0", 0, vendor)]
        node = Node(cores_per_numa=2, threads=1, gpus=gpus, nics=[Nic("0000:11:00.0", 1, nic, switch=0)])
        shunter("topo", "--sysroot", fake_node.build(Path(vendor).resolve(), node), "--capture", f"{vendor}.txt")
        seeds.append(re.sub(r"^#.*\n", "", Path(f"{vendor}.txt").read_text(), flags=re.M))
    return seeds, ["-1", "0-65535", "2147483647", "18446744073709551615", "nan"]


def interpolation():
    return ["a ${rank} $$ $${x}", "${nothing:-${empty:-${tricky}}}/b", "${tricky}{${rank}"], ["${", ":-"]


def megatron_flags():
    """The command lines that trip the built-in rules."""
    files = sorted((ROOT / "tests/data/trips").glob("*.tsv"))
    trips = dict(line.split("\t") for path in files for line in path.read_text().splitlines() if "\t" in line)

    def flags_in(line):
        words = [flags_in(trips[word]) if word[0] == "@" else word for word in line.partition(" -> ")[0].split()]
        return " ".join(word for word in words if not re.match(r"!|set:|[A-Z_]+=", word))

    flags = json.loads((ROOT / "data/megatron-flags.json").read_text())["flags"]
    numbers = [" 0", " -1", " 2147483647", " 9223372036854775807", " nan", " 1e308"]
    return sorted(set(map(flags_in, trips.values()))), [f" {flag['options'][0]} 2" for flag in flags] + numbers


def bridge_edits():
    seeds = [
        "model:\n  seq_length: 4096  # tokens\n  name: 'a: b'\ntrain: {train_iters: 1_000, lr: 1e-4}\n",
        'base: &base\n  seq_length: !!int "8"\nmodel:\n  <<: *base\n  paths:\n    - a\n    - [b, c]\n',
        "---\nmodel: {layers: 2}\nnote: |\n  text\nsize: ${model.layers}\n...\n",
    ]
    return seeds, ["seq_length", "model", "!!str", "<<: ", "*base", ">-", ".inf", "0x1f", "\r\n", "? "]


def megatron_layouts():
    return ["Et*3|(tt|)*6m,L", "([0]*3+[1])*2", "[0,1]*3", "(1, 2)", "100_000", "-1.5e3"], ["inf", "nan"]


def tuner_tables():
    seed = (
        "# a table\nallreduce,0,1K,tree,ll,2,2,16\r\nAllReduce,512,1MiB,ring,ll128,-1,*,*,4,1  # a note\n"
        "allgather,*,*,pat,simple,0,-1,-1\nreducescatter,1G,-1,nvls,simple,16,2,*\n"
    )
    return [seed], ["collnet_direct", "nvls_tree", "broadcast", "18446744073709551615"]


def nccl_tests():
    text = (
        "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1 agg iters: 1\n# Using devices\n"
        "0: #  Rank  0 Group  0 Pid 11 on a device  0 [0000:1b:00] GPU\n"
        "0: #  Rank  1 Group  0 Pid 12 on b device  1 [0000:43:00] GPU\n"
        "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n"
        "  1024  256  float  sum  -1  12.50  0.08  0.12  0  11.00  0.09  0.13  0\n"
        "  2048  512  float  sum  -1a:11:11 [0] NCCL INFO NCCL_PROTO set by environment to LL\n"
        "  13.50  0.08  0.12  0  12.00  0.09  0.13  N/A\n"
        "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1.5\n"
    )
    report = {
        "args": ["all_reduce_perf"],
        "env": ["NCCL_PROTO=LL"],
        "config": {"nthreads": 1, "ngpus": 2, "devices": [{"group": 0, "pid": 1, "hostname": "a", "device": 0}]},
        "results": [{"size": 1024, "out_of_place": {"time": 12.5}, "in_place": {"time": 11, "nwrong": 0}}],
        "out_of_bounds": {"count": 0},
        "end_time": "now",
    }
    record = {"name": "AllReduce", "nodes": 2, "ranks": 2, "gpusPerRank": 2, "size": 1024, "inPlace": 0, "time": 12.5}
    tables = [
        'collective,gpus,size,type,redop,inplace,time,#wrong\n"AllGather",8,1024,"float","none",0,12.5,"0"\n',
        "collective;size_bytes;algorithm;protocol;channels;nodes;ranks;bandwidth_gbps;latency_us\n"
        "allreduce;1024;tree;ll;2;2;4;9;12.5\n",
    ]
    return [text, json.dumps(report), json.dumps([record]), *tables], ["-1", "nan", "inf", "1e999", "algo", "proto"]


def log_lines():
    seeds = [
        "12: [default1]:[rank9]: \x1b[1;32mtokens/s: 1,234.5\x1b[0m\r\n[1,0]<stdout>:loss: 2e-1 |\rtraining done\n",
        "3: [rank3]: torch.OutOfMemoryError: CUDA out of memory\nsrun: error: n1: tasks 2-3: Exited with exit code 1\n",
        "[0]<stderr>:[Rank 2] Watchdog caught collective operation timeout\nsrun: error: Node failure on n2\nloss: NaN",
    ]
    return seeds, ["\x1b]8;;", "\ufeff", "inf"]


def easyconfigs():
    plain = """name = 'Addon'
version = "1.2.3"
versionsuffix = '-CUDA-%(cudaver)s-%(version_major_minor)s'
toolchain = {'name': 'foss', 'version': '2022a'}
builddependencies = [('CMake', '3.23.1', '', SYSTEM)]
dependencies = [('CUDA', '11.7.0', '', True), ('Base', {'arch=x86_64': '1.0', 'arch=*': '2'}, versionsuffix),
                ('cray-mpich/8', EXTERNAL_MODULE)]
"""
    computed = """name = 'A' 'b' + r'\\x' * 2
local_v = ['1', '2']; local_v.append('%03d' % 7)
version = '.'.join(local_v[:2][::-1]).replace('1', f"{local_v[-1]}") + '{0}-{a}'.format(1, a=-2 // 3)
toolchain = SYSTEM if ARCH in ('x86_64',) and not 0 > 1 else dict(name='GCC', version='12')
dependencies = [(n.upper(), '%(v)s' % {'v': v}) for n, v in zip('a b'.split(), range(2)) if v]
for i, local_x in enumerate(sorted({'k': 1}.items())):
    dependencies += [(local_x[0], str(int('4') + len(name)))]
def f(x):
    global version
if f(1): del name
else: import os
description = '''two
lines'''
"""
    return [plain, computed], ["lambda ", "try:", "elif ", ".extend(", ".update(", ".pop(", "%(name)s", "**", "9" * 19]
