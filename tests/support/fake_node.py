"""Writes the /sys, /proc and /dev files of an imaginary GPU node under a folder.

Usage: fake_node.py PRESET DIR      then: shunter plan --sysroot DIR --ranks 8

The presets follow published layouts but are models, not dumps. That priority cores report a higher
highest_perf than the others is an assumption.
"""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Gpu:
    pci: str
    node: int  # -1 when the firmware does not say
    vendor: str = "nvidia"  # "amd" ones enter KFD in the order listed; or "intel"
    minor: int | None = None  # default: its position
    partitions: int = 1  # AMD's partitions, or Intel's tiles
    units: int = 228
    gfx: int = 90402
    linked_node: int | None = None  # the CPU node of its KFD link; default: `node`
    memory_node: int | None = None
    switch: int | None = None  # devices with one number share a PCIe switch
    permitted: bool = True


@dataclass
class Nic:
    pci: str
    node: int
    name: str  # mlx5_N, cxiN or rdmapN (EFA)
    switch: int | None = None
    active: bool = True
    node_type: str = "1: CA"
    gigabits: int = 400


@dataclass
class Node:
    packages: int = 2
    numa_per_package: int = 1
    cores_per_numa: int = 8
    threads: int = 2  # CPU c and c + cores are siblings
    cores_per_l3: int | None = None  # default: the NUMA node
    model: str = "Imaginary CPU"
    gpus: list[Gpu] = field(default_factory=list)
    nics: list[Nic] = field(default_factory=list)
    allowed_cpus: str | None = None
    allowed_mems: str | None = None
    memoryless: tuple[int, ...] = ()
    highest_perf: dict[int, int] = field(default_factory=dict)  # by core; 39 elsewhere
    capacity: dict[int, int] = field(default_factory=dict)  # by core; 1024 elsewhere, if any is given


def as_list(ids: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for i in sorted(ids):
        if runs and runs[-1][1] == i - 1:
            runs[-1][1] = i
        else:
            runs.append([i, i])
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in runs)


class Writer:
    def __init__(self, root: Path, node: Node) -> None:
        self.root, self.node = root, node
        self.numa_count = node.packages * node.numa_per_package
        self.cores = self.numa_count * node.cores_per_numa
        self.width = self.cores * node.threads

    def mask(self, ids: Iterable[int]) -> str:
        bits = sum(1 << i for i in ids)
        return ",".join(f"{bits >> 32 * w & 0xFFFFFFFF:08x}" for w in reversed(range((self.width + 31) // 32)))

    def put(self, folder: str, **files: object) -> None:
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.root / folder / name).write_text(f"{text}\n")

    def link(self, name: str, target: str) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_symlink():
            path.symlink_to(os.path.relpath(self.root / target, path.parent))

    def group(self, core: int, size: int) -> list[int]:
        """The CPUs of the run of `size` cores that holds this one."""
        first = core - core % size
        return [c + t * self.cores for t in range(self.node.threads) for c in range(first, first + size)]

    def numa_cpus(self, numa: int) -> list[int]:
        size = self.node.cores_per_numa
        return self.group(numa * size, size) if 0 <= numa < self.numa_count else []

    def write_cpu(self, cpu: int) -> None:
        core, base = cpu % self.cores, f"sys/devices/system/cpu/cpu{cpu}"
        per_package = self.cores // self.node.packages
        self.put(f"{base}/topology", core_id=core % per_package, physical_package_id=core // per_package)
        for names, size in ((("thread_siblings", "core_cpus"), 1), (("core_siblings", "package_cpus"), per_package)):
            cpus = self.group(core, size)
            for name in names:
                self.put(f"{base}/topology", **{name: self.mask(cpus), f"{name}_list": as_list(cpus)})
        l3 = self.group(core, self.node.cores_per_l3 or self.node.cores_per_numa)
        self.put(f"{base}/cache/index3", level=3, type="Unified", size="32768K")
        self.put(f"{base}/cache/index3", shared_cpu_list=as_list(l3), shared_cpu_map=self.mask(l3))
        self.put(f"{base}/acpi_cppc", highest_perf=self.node.highest_perf.get(core, 39))
        if self.node.capacity:
            self.put(base, cpu_capacity=self.node.capacity.get(core, 1024))

    def write_cpus(self) -> None:
        everything = as_list(range(self.width))
        self.put("sys/devices/system/cpu", online=everything, possible=everything, present=everything)
        for cpu in range(self.width):
            self.write_cpu(cpu)
        self.put(
            "proc", cpuinfo="\n".join(f"processor\t: {c}\nmodel name\t: {self.node.model}\n" for c in range(self.width))
        )

    def distance(self, a: int, b: int) -> int:
        if a == b or max(a, b) >= self.numa_count:
            return 10 if a == b else 80
        return 12 if a // self.node.numa_per_package == b // self.node.numa_per_package else 32

    def write_memory(self) -> None:
        numas = sorted({*range(self.numa_count), *(g.memory_node for g in self.node.gpus if g.memory_node is not None)})
        with_memory = as_list(n for n in numas if n not in self.node.memoryless)
        self.put(
            "sys/devices/system/node",
            online=as_list(numas),
            has_memory=with_memory,
            has_cpu=as_list(range(self.numa_count)),
        )
        for n in numas:
            total, free = (0, 0) if n in self.node.memoryless else (128 << 20, 124 << 20)
            self.put(
                f"sys/devices/system/node/node{n}",
                cpulist=as_list(self.numa_cpus(n)),
                cpumap=self.mask(self.numa_cpus(n)),
                distance=" ".join(str(self.distance(n, m)) for m in numas),
                meminfo=f"Node {n} MemTotal:       {total} kB\nNode {n} MemFree:        {free} kB",
            )
        cpus = self.node.allowed_cpus or as_list(range(self.width))
        self.put(
            "proc/self",
            status=f"Cpus_allowed_list:\t{cpus}\nMems_allowed_list:\t{self.node.allowed_mems or with_memory}",
        )

    def write_pci(self, device: Gpu | Nic, ids: tuple[int, int, int], driver: str) -> str:
        domain = device.pci[:4]
        path, chain = f"sys/devices/pci{device.pci[:7]}", [device.pci]
        if device.switch is not None:  # root port, upstream port, downstream port
            top = 0xE0 + 3 * device.switch
            devices: list[Gpu | Nic] = [*self.node.gpus, *self.node.nics]
            slot = [d for d in devices if d.switch == device.switch].index(device)
            path = f"sys/devices/pci{domain}:{top:02x}"
            chain[:0] = [
                f"{domain}:{top:02x}:01.0",
                f"{domain}:{top + 1:02x}:00.0",
                f"{domain}:{top + 2:02x}:{slot:02x}.0",
            ]
        near = self.numa_cpus(device.node) or list(range(self.width))
        for address in chain:
            path += f"/{address}"
            vendor, model, pci_class = ids if address == device.pci else (0x1000, 0xC030, 0x060400)
            self.put(path, vendor=f"{vendor:#06x}", device=f"{model:#06x}", **{"class": f"{pci_class:#08x}"})
            self.put(path, numa_node=device.node, local_cpulist=as_list(near), local_cpus=self.mask(near))
            self.link(f"sys/bus/pci/devices/{address}", path)
        self.link(f"sys/bus/pci/drivers/{driver}/{device.pci}", path)
        return path

    def write_nvidia(self, position: int, gpu: Gpu) -> None:
        self.write_pci(gpu, (0x10DE, 0x2330, 0x030200), "nvidia")
        minor, folder = position if gpu.minor is None else gpu.minor, f"proc/driver/nvidia/gpus/{gpu.pci}"
        uuid = f"GPU-{0xA0 + position:02x}5e1c7d-0000-4000-8000-{position:012x}"
        self.put(
            folder,
            information=f"Model: \t\t NVIDIA GPU\nGPU UUID: \t {uuid}\nDevice Minor: \t {minor}\nGPU Excluded:\t No",
        )
        if gpu.memory_node is not None:
            self.put(folder, numa_status=f"Node: {gpu.memory_node}\nStatus: online")
        if gpu.permitted:
            self.put("dev", **{f"nvidia{minor}": ""})

    def write_amd(self, gpus: list[Gpu]) -> None:
        base, kfd = "sys/class/kfd/kfd/topology/nodes", self.numa_count
        for n in range(self.numa_count):
            self.put(f"{base}/{n}", gpu_id=0, properties=f"cpu_cores_count {len(self.numa_cpus(n))}\nsimd_count 0")
        for position, gpu in enumerate(gpus):
            # The PCI id differs from KFD's on purpose: only the address joins the two.
            self.put(
                self.write_pci(gpu, (0x1002, 0x74A0, 0x120000), "amdgpu"), unique_id=f"{0xFEED0000 + position:016x}"
            )
            for part in range(gpu.partitions):
                self.put(f"{base}/{kfd}")
                if gpu.permitted:  # under a device cgroup, the node's files cannot be read either
                    self.write_kfd_node(f"{base}/{kfd}", gpu, part, 128 + 8 * position + part)
                kfd += 1

    def write_kfd_node(self, folder: str, gpu: Gpu, part: int, render: int) -> None:
        properties = {
            "simd_count": gpu.units // gpu.partitions * 4,
            "simd_per_cu": 4,
            "gfx_target_version": gpu.gfx,
            "location_id": int(gpu.pci[5:7], 16) << 8 | int(gpu.pci[8:10], 16) << 3 | part,
            "domain": int(gpu.pci[:4], 16),
            "drm_render_minor": render,
            "unique_id": 0xB256278BF7040000 + render,
        }
        self.put(folder, properties="\n".join(f"{name} {value}" for name, value in properties.items()))
        if (target := gpu.node if gpu.linked_node is None else gpu.linked_node) >= 0:
            self.put(f"{folder}/io_links/0", properties=f"type 2\nnode_to {target}\nweight 20")
        self.put("dev/dri", **{f"renderD{render}": ""})

    def write_intel(self, position: int, gpu: Gpu) -> None:
        path, render = self.write_pci(gpu, (0x8086, 0x0BD6, 0x038000), "i915"), f"renderD{128 + position}"
        self.put(f"{path}/drm/{render}")
        for tile in range(gpu.partitions):
            self.put(f"{path}/drm/card{position}/gt/gt{tile}")
        if gpu.permitted:
            self.put("dev/dri", **{render: ""})

    def write_nic(self, nic: Nic) -> None:
        if nic.name.startswith("cxi"):
            kind, path = "cxi", self.write_pci(nic, (0x17DB, 0x0501, 0x020000), "cxi_ss1")
        else:
            ids = (0x1D0F, 0xEFA1, 0x020000) if nic.name.startswith("rdmap") else (0x15B3, 0x1021, 0x020700)
            kind, path = "infiniband", self.write_pci(nic, ids, "verbs")
            self.put(f"{path}/{kind}/{nic.name}", node_type=nic.node_type)
            self.put(
                f"{path}/{kind}/{nic.name}/ports/1",
                state="4: ACTIVE" if nic.active else "1: DOWN",
                rate=f"{nic.gigabits} Gb/sec (4X)",
                link_layer="InfiniBand",
            )
        self.link(f"{path}/{kind}/{nic.name}/device", path)
        self.link(f"sys/class/{kind}/{nic.name}", f"{path}/{kind}/{nic.name}")


def build(root: Path, node: Node) -> Path:
    writer = Writer(root, node)
    writer.write_cpus()
    writer.write_memory()
    for position, gpu in enumerate(node.gpus):
        if gpu.vendor == "nvidia":
            writer.write_nvidia(position, gpu)
        elif gpu.vendor == "intel":
            writer.write_intel(position, gpu)
    if amd := [gpu for gpu in node.gpus if gpu.vendor == "amd"]:
        writer.write_amd(amd)
    for nic in node.nics:
        writer.write_nic(nic)
    return root


def gpus_on(*nodes: int, vendor: str = "nvidia") -> list[Gpu]:
    return [Gpu(f"0000:{0x10 + 8 * i:02x}:00.0", node, vendor) for i, node in enumerate(nodes)]


def dgx(cores_per_socket: int) -> Node:
    return Node(
        2,
        1,
        cores_per_socket,
        model="Intel(R) Xeon(R) 6776P",
        gpus=[Gpu(f"0000:{0x1A + 0x18 * i:02x}:00.0", i // 4, switch=i) for i in range(8)],
        nics=[Nic(f"0000:{0x17 + 0x18 * i:02x}:00.0", i // 4, f"mlx5_{i}", switch=i) for i in range(8)],
        highest_perf={core: 46 for core in range(2 * cores_per_socket) if core % 16 < 2},
    )


def mi300a(partitions: int) -> Node:
    return Node(
        4,
        1,
        24,
        cores_per_l3=8,
        gpus=[Gpu(f"000{n}:02:00.0", n, "amd", partitions=partitions) for n in range(4)],
        nics=[Nic(f"000{n}:01:00.0", n, f"cxi{n}") for n in range(4)],
    )


def presets() -> dict[str, Node]:
    mi250x_gpus = {0xC1: 3, 0xC6: 3, 0xC9: 1, 0xCE: 1, 0xD1: 0, 0xD6: 0, 0xD9: 2, 0xDE: 2}
    mi250x_nics = {0xC5: 3, 0xCD: 1, 0xD5: 0, 0xDD: 2}
    return {
        "dgx-b300": dgx(64),
        "gb200": Node(
            2,
            1,
            72,
            threads=1,
            gpus=[Gpu(f"{d:04x}:01:00.0", i // 2, memory_node=2 + 8 * i) for i, d in enumerate((8, 9, 0x18, 0x19))],
            nics=[Nic(f"{d:04x}:03:00.0", i // 2, f"mlx5_{i}") for i, d in enumerate((0, 2, 0x10, 0x12))],
        ),
        "mi250x": Node(
            1,
            4,
            16,
            cores_per_l3=8,
            model="AMD EPYC 7A53",
            gpus=[Gpu(f"0000:{bus:02x}:00.0", n, "amd", units=110, gfx=90010) for bus, n in mi250x_gpus.items()],
            nics=[Nic(f"0000:{bus:02x}:00.0", n, f"cxi{i}") for i, (bus, n) in enumerate(mi250x_nics.items())],
        ),
        "mi300a": mi300a(1),
        "mi300a-cpx": mi300a(6),
    }


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in presets():
        sys.exit(f"usage: fake_node.py {'|'.join(presets())} DIR")
    build(Path(sys.argv[2]), presets()[sys.argv[1]])
