#pragma once

#include "machine/machine.hpp"
#include "machine/sysroot.hpp"

// Reading a Machine from sysfs, in steps, so that the wrapper pays only for what its rank needs.
// No step fails: what cannot be read is assumed, and listed in Machine::faults.
namespace shunter {

/// CPUs, packages, NUMA nodes, and this process's limits.
Machine read_outline(const Sysroot& root);

void read_gpus(const Sysroot& root, Machine& machine);

/// Adds the cores that hold these CPUs. Returns the CPUs whose core could not be read; each counts as a core.
IdSet read_cores(const Sysroot& root, const IdSet& cpus, Machine& machine);
bool can_read_core(const Sysroot& root, int cpu);
std::string unread_cores_fault(const IdSet& cpus);

/// The CPU model, and each known core's highest_perf: the evidence for priority cores.
void read_priority_evidence(const Sysroot& root, Machine& machine);

/// Adds the NICs, and the bridges above the GPUs that tell which are near.
void read_nics(const Sysroot& root, Machine& machine);

void read_memory_sizes(const Sysroot& root, Machine& machine);

/// All of the above.
Machine read_machine(const Sysroot& root);

}  // namespace shunter
