#include "bind/gpurun.hpp"

#include <algorithm>

#include "base/table.hpp"

namespace shunter {
namespace {

Expected<void> keep_device_types(const Gpurun& gpurun, const Machine& machine, Visibility& visibility) {
  if (gpurun.device_types.empty() || visibility.gpus.empty()) return {};
  std::erase_if(visibility.gpus, [&](const VisibleGpu& device) {
    const std::string model = device.gpu ? machine.gpus[*device.gpu].model : "";
    return model.empty() || !contains(gpurun.device_types, model);
  });
  if (!visibility.gpus.empty()) return {};
  return fail(fmt::format("GPURUN_VISIBLE_DEVICE_TYPES={} matches no GPU", excerpt(gpurun.device_types, 60)),
              "-topo lists their types");
}

/// "0:0x...": `width` compute units from `first`, padded as gpurun pads it.
std::string cu_mask(int device, int first, int width, int units_in_use) {
  std::string digits = IdSet::range(first, first + width - 1).hex();
  for (char& c : digits) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  return fmt::format("{}:0x{:0>{}}", device, digits, units_in_use / 4 + 1);
}

/// Selects the rank's GPUs. Returns their first number after ROCr's filter, which a CU mask refers to.
int select_devices(const Seat& seat, const Visibility& inherited, const Environment& env, EnvChanges& exports,
                   Strings& warnings) {
  const VisibleGpu& first = seat.gpus.front();
  const auto preset = split(env.text("ROCR_VISIBLE_DEVICES"), ',');
  if (preset.empty() || first.vendor != Vendor::amd) {
    exports = expose_only(seat.gpus, inherited);
    return 0;
  }
  if (preset.size() == 1) return 0;
  // gpurun leaves a preset list alone. HIP's own variable can still pick from it.
  const auto upper =
      split(env.text(env.has_text("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES"), ',');
  const auto at = static_cast<std::size_t>(first.index);
  const int position = at < upper.size() ? parse_int(trim(upper[at])).value_or(first.index) : first.index;
  exports["HIP_VISIBLE_DEVICES"] = std::to_string(position);
  warnings.emplace_back(
      "ROCR_VISIBLE_DEVICES already lists several GPUs and is left alone; HIP_VISIBLE_DEVICES selects each rank's. "
      "For OpenMP offload, which ignores that, unset ROCR_VISIBLE_DEVICES");
  return position;
}

Expected<void> share_compute_units(const Gpurun& gpurun, const Gpu& gpu, const Environment& env, int device,
                                   int sharers, int turn, EnvChanges& exports) {
  if (gpu.compute_units == 0) return {};
  const bool masked = sharers > 1 && gpurun.masking == Gpurun::Masking::mutex;
  int width = gpu.compute_units / sharers;
  if (masked && gpu.paired_units) width -= width % 2;
  if (masked && width == 0) {
    return fail(fmt::format("{} ranks cannot split a GPU's {} compute units", sharers, gpu.compute_units),
                "run fewer ranks, or use -nomask");
  }
  exports["OMPX_TARGET_TEAM_PROCS"] = std::to_string(std::max(width, 1));
  if (masked) exports["HSA_CU_MASK"] = cu_mask(device, turn * width, width, sharers * width);
  for (const auto* name : {"GPU_MAX_HW_QUEUES", "LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES"}) {
    if (sharers > 1 && !env.has_text(name)) exports[name] = "1";
  }
  return {};
}

}  // namespace

Expected<EnvChanges> seat_as_gpurun(const Gpurun& gpurun, const Machine& machine, const Environment& env, int rank,
                                    bool private_gpus, Request& request) {
  EnvChanges exports;
  if (gpurun.numa_from != NumaFrom::gpu) return exports;
  if (gpurun.multi_devices && env.has_text("ROCR_VISIBLE_DEVICES")) {
    return fail("-md chooses the GPUs, but ROCR_VISIBLE_DEVICES is already set", "unset it");
  }
  const Visibility inherited = request.visibility;
  Visibility& visibility = request.visibility;
  SHUNTER_CHECK(keep_device_types(gpurun, machine, visibility));
  const int gpus = static_cast<int>(visibility.gpus.size());
  const int each = gpurun.multi_devices.value_or(1);
  if (gpurun.multi_devices > gpus)
    return fail(fmt::format("-md {} asks for more GPUs than the {} visible", each, gpus), "-topo lists them");
  if (gpus == 0) {
    visibility.warnings.emplace_back("found no GPU to select; the ranks are spread over the NUMA nodes");
    return exports;
  }

  const int ranks = static_cast<int>(request.seats.size());
  const int sharers = private_gpus ? 1 : (ranks + gpus - 1) / gpus;
  const int bias = (gpurun.bias % gpus + gpus) % gpus;
  for (int other = 0; other < ranks; ++other) {
    const int turn = gpurun.masking == Gpurun::Masking::mutex ? other / sharers : other;
    const int first = gpurun.multi_devices ? other * each : turn + bias;
    request.seats[static_cast<std::size_t>(other)] =
        seat_at(visibility, static_cast<std::size_t>(first), static_cast<std::size_t>(each));
  }

  const Seat& seat = request.seats[static_cast<std::size_t>(rank)];
  const int device = select_devices(seat, inherited, env, exports, visibility.warnings);
  if (gpurun.multi_devices) exports["LIBOMPTARGET_NUM_MULTI_DEVICES"] = std::to_string(each);
  if (const auto gpu = seat.gpus.front().gpu) {
    SHUNTER_CHECK(share_compute_units(gpurun, machine.gpus[*gpu], env, device, sharers, rank % sharers, exports));
  }
  return exports;
}

std::string gpurun_topology(const Machine& machine, const Visibility& visibility, std::string_view huge_pages) {
  std::vector<Strings> rows{{"GPU", "PCI", "Node", "Type", "UUID", "CPUs"}};
  for (const auto& device : visibility.gpus) {
    if (!device.gpu) continue;
    const Gpu& gpu = machine.gpus[*device.gpu];
    const bool known = !gpu.pci.cpus.empty();
    rows.push_back({std::to_string(device.index), gpu.pci.address,
                    known ? machine.nodes_of(gpu.pci.cpus).list() : "unknown", gpu.model, gpu.uuid,
                    known ? gpu.pci.cpus.list() : "unknown"});
  }
  return fmt::format("Transparent huge pages: {}\n{}", huge_pages,
                     rows.size() > 1 ? format_table(rows) : "No GPU is visible.\n");
}

}  // namespace shunter
