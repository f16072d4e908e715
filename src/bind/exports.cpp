#include <algorithm>

#include "bind/binding.hpp"

namespace shunter {
namespace {

std::optional<std::string_view> nic_variable(NicMode mode, Fabric fabric) {
  const bool verbs = fabric == Fabric::infiniband || fabric == Fabric::roce;
  if (mode == NicMode::ucx) return fabric == Fabric::slingshot ? std::nullopt : std::optional("UCX_NET_DEVICES");
  return verbs ? "FI_VERBS_DEVICE_NAME" : fabric == Fabric::efa ? "FI_EFA_IFACE" : "FI_CXI_DEVICE_NAME";
}

/// NCCL_IB_HCA is never set: NCCL needs one list for all of a node's ranks, and picks near NICs by itself.
void export_nics(NicMode mode, const Environment& env, Binding& binding) {
  if (mode == NicMode::none || binding.plan.nics.empty()) return;
  const auto variable = nic_variable(mode, binding.machine.nics.front().fabric);
  if (!variable) return;  // the plan has warned
  if (env.has_text(*variable)) {
    binding.notes.push_back(fmt::format("{} is already set, and is kept", *variable));
    return;
  }
  Strings names;
  for (const std::size_t position : binding.plan.nics) {
    const Nic& nic = binding.machine.nics[position];
    names.push_back(mode == NicMode::ucx ? fmt::format("{}:{}", nic.name, nic.port) : nic.name);
  }
  binding.env[std::string(*variable)] = join(names, ",");
}

bool has_vendor(const std::vector<VisibleGpu>& gpus, Vendor vendor) {
  return std::any_of(gpus.begin(), gpus.end(), [&](const VisibleGpu& gpu) { return gpu.vendor == vendor; });
}

}  // namespace

void export_devices(const Request& request, bool is_narrowed, const Environment& env, Binding& binding) {
  const Placement& placement = request.placement;
  const auto& visible = request.visibility.gpus;
  const bool narrows = placement.visible == VisibleMode::own && !binding.plan.gpus.empty();
  if (narrows) {
    binding.env.merge(expose_only(binding.plan.gpus, request.visibility));
  } else if (!placement.gpu_order.empty()) {
    binding.env.merge(expose_only(visible, request.visibility));
    if (has_vendor(visible, Vendor::intel)) {
      binding.warn("ZE_AFFINITY_MASK cannot reorder GPUs; use --gpu-order with --visible own",
                   binding.plan.local_rank == 0);
    }
  }
  // CUDA counts the fastest GPU first unless told otherwise; the plan counts in PCI order.
  if (has_vendor(visible, Vendor::nvidia) && !env.has_text("CUDA_DEVICE_ORDER"))
    binding.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  // For the program and for audit, which could not tell otherwise.
  if (placement.gpus_per_rank > 1) binding.env["SHUNTER_GPUS_PER_RANK"] = std::to_string(placement.gpus_per_rank);
  // A program that picks device LOCAL_RANK would ask for one that it can no longer see.
  if (narrows || is_narrowed) {
    binding.env["LOCAL_RANK"] = "0";
    binding.env["SHUNTER_LOCAL_RANK"] = std::to_string(binding.plan.local_rank);
  }
  export_nics(placement.nic, env, binding);
}

}  // namespace shunter
