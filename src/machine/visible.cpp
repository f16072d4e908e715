#include "machine/visible.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/format.hpp"
#include "machine/limits.hpp"

namespace shunter {
namespace {

using Devices = std::vector<VisibleGpu>;

Devices permitted_devices(const Machine& machine, Vendor vendor) {
  Devices devices;
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    if (machine.gpus[i].vendor == vendor && machine.gpus[i].permitted) {
      devices.push_back({i, vendor, 0, std::to_string(devices.size())});
    }
  }
  return devices;
}

std::optional<VisibleGpu> by_index(const Devices& devices, std::optional<long> index) {
  if (!index || *index < 0 || static_cast<std::size_t>(*index) >= devices.size()) return std::nullopt;
  return devices[static_cast<std::size_t>(*index)];
}

std::optional<VisibleGpu> by_uuid_prefix(const Machine& machine, const Devices& devices, std::string_view prefix) {
  std::optional<VisibleGpu> found;
  for (const auto& device : devices) {
    if (!lower(machine.gpus[*device.gpu].uuid).starts_with(lower(prefix))) continue;
    if (found) return std::nullopt;
    found = device;
  }
  return found;
}

/// One variable that picks from a list of devices. As in the runtimes, a bad entry ends the list.
class Filter {
 public:
  enum class Repeat { leaves_none, ends_list, is_skipped };

  Filter(const Environment& env, std::string_view name, Strings& warnings)
      : name_(name), value_(env.get(name)), warnings_(warnings) {}

  template <class Find>
  Devices apply(const Devices& devices, Repeat repeat, Find find) {
    if (!value_ || devices.empty()) return devices;
    Devices kept;
    for (const auto piece : split(*value_, ',')) {
      if (kept.size() > most_devices) {  // MIG instances cannot be counted, so any number would pass
        kept.pop_back();
        warn("that is the limit", kept);
        break;
      }
      const std::string_view entry = trim(piece);
      const std::optional<VisibleGpu> device = find(entry);
      if (!device) {
        const bool means_stop = entry.empty() || entry == "-1" || entry == "NoDevFiles";
        if (!means_stop)
          warn(fmt::format("'{}' names none of the {} that it picks from", entry, counted(devices.size(), "GPU")),
               kept);
        break;
      }
      if (std::find(kept.begin(), kept.end(), *device) == kept.end()) {
        kept.push_back(*device);
      } else if (repeat != Repeat::is_skipped) {
        if (repeat == Repeat::leaves_none) kept.clear();
        warn(fmt::format("'{}' is repeated", entry), kept);
        break;
      }
    }
    return kept;
  }

  void explain_with(std::string reason) { reason_ = std::move(reason); }

 private:
  void warn(const std::string& cause, const Devices& kept) {
    warnings_.push_back(fmt::format("{}={} leaves {}: {}{}", name_, excerpt(*value_, 200),
                                    kept.empty() ? "no GPU" : "only " + counted(kept.size(), "GPU"),
                                    excerpt(cause, 200), reason_));
  }

  std::string_view name_;
  std::optional<std::string_view> value_;
  Strings& warnings_;
  std::string reason_;
};

std::optional<VisibleGpu> find_nvidia(const Machine& machine, const Devices& devices, std::string_view entry) {
  if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) {
    if (entry.starts_with('+')) entry.remove_prefix(1);
    return by_index(devices, parse_int(entry.substr(0, entry.find_first_not_of("0123456789"))));  // "1gpu" is 1
  }
  const bool is_mig = entry.starts_with("MIG-");
  auto device = by_uuid_prefix(machine, devices, is_mig ? entry.substr(4, entry.find('/') - 4) : entry);
  const bool uuids_known = std::none_of(devices.begin(), devices.end(),
                                        [&](const VisibleGpu& d) { return machine.gpus[*d.gpu].uuid.empty(); });
  if (!is_mig && (device || uuids_known)) return device;
  // The driver's files do not list MIG instances, so such an entry is passed on as it is.
  if (!device) device = devices.size() == 1 ? devices.front() : VisibleGpu{};
  device->entry = entry;
  return device;
}

Devices visible_nvidia(const Machine& machine, const Environment& env, Strings& warnings) {
  const Devices all = permitted_devices(machine, Vendor::nvidia);
  Devices kept = Filter(env, "CUDA_VISIBLE_DEVICES", warnings)
                     .apply(all, Filter::Repeat::leaves_none,
                            [&](std::string_view entry) { return find_nvidia(machine, all, entry); });
  for (const auto& device : kept) {
    if (device.gpu) continue;
    warnings.push_back(fmt::format("cannot tell which GPU holds {}; its rank is placed without regard to it",
                                   excerpt(device.entry, 60)));
  }
  const bool mixed = std::any_of(all.begin(), all.end(), [&](const VisibleGpu& device) {
    return machine.gpus[*device.gpu].model != machine.gpus[*all.front().gpu].model;
  });
  if (mixed && env.text("CUDA_DEVICE_ORDER") == "FASTEST_FIRST") {
    warnings.emplace_back(
        "with CUDA_DEVICE_ORDER=FASTEST_FIRST and GPUs of several models, CUDA's numbers may differ "
        "from the PCI order used here; set it to PCI_BUS_ID");
  }
  return kept;
}

std::optional<VisibleGpu> find_rocr(const Machine& machine, const Devices& devices, std::string_view entry) {
  if (lower(entry).starts_with("gpu-")) {
    return entry.size() < 5 || entry.size() > 20 ? std::nullopt : by_uuid_prefix(machine, devices, entry);
  }
  const std::string text(entry);
  char* end = nullptr;
  const long index = std::strtol(text.c_str(), &end, 0);  // "010" is 8
  return text.empty() || *end != '\0' ? std::nullopt : by_index(devices, index);
}

/// ROCr filters first; HIP then picks from what is left, by its own variable or else by CUDA's.
Devices visible_amd(const Machine& machine, const Environment& env, Strings& warnings) {
  const Devices all = permitted_devices(machine, Vendor::amd);
  Devices left =
      Filter(env, "ROCR_VISIBLE_DEVICES", warnings).apply(all, Filter::Repeat::ends_list, [&](std::string_view entry) {
        return find_rocr(machine, all, entry);
      });
  const std::string_view upper = env.has_text("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  if (!env.has_text(upper)) return left;
  Filter hip(env, upper, warnings);
  if (const auto lower_layer = env.get("ROCR_VISIBLE_DEVICES")) {
    hip.explain_with(fmt::format(". It counts from 0 within ROCR_VISIBLE_DEVICES={}; set only one of the two",
                                 excerpt(*lower_layer, 200)));
  }
  return hip.apply(left, Filter::Repeat::is_skipped, [&](std::string_view entry) {
    return entry.starts_with("GPU-") ? by_uuid_prefix(machine, left, entry) : by_index(left, parse_int(entry));
  });
}

/// Under the composite hierarchy a device is a card, and "card.tile" picks part of it.
Devices visible_intel(const Machine& machine, const Environment& env, Strings& warnings) {
  Devices all = permitted_devices(machine, Vendor::intel);
  const bool composite = env.text("ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE";
  if (composite) {
    const auto same_card = [&](const VisibleGpu& a, const VisibleGpu& b) {
      return machine.gpus[*a.gpu].pci.address == machine.gpus[*b.gpu].pci.address;
    };
    all.erase(std::unique(all.begin(), all.end(), same_card), all.end());
    for (std::size_t i = 0; i < all.size(); ++i) all[i].entry = std::to_string(i);
  }
  if (!env.has_text("ZE_AFFINITY_MASK")) return all;
  Devices picked =
      Filter(env, "ZE_AFFINITY_MASK", warnings).apply(all, Filter::Repeat::is_skipped, [&](std::string_view entry) {
        auto device = by_index(all, parse_int(composite ? entry.substr(0, entry.find('.')) : entry));
        if (device) device->entry = entry;
        return device;
      });
  // It is a mask: it does not reorder, and tiles of one card stay one device.
  std::stable_sort(picked.begin(), picked.end(),
                   [](const VisibleGpu& a, const VisibleGpu& b) { return a.gpu < b.gpu; });
  Devices kept;
  for (const auto& device : picked) {
    if (!kept.empty() && kept.back().gpu == device.gpu) {
      kept.back().entry.append(",").append(device.entry);
    } else {
      kept.push_back(device);
    }
  }
  return kept;
}

Strings entries_of(const Devices& devices, Vendor vendor) {
  Strings entries;
  for (const auto& device : devices) {
    if (device.vendor == vendor) entries.push_back(device.entry);
  }
  return entries;
}

}  // namespace

Visibility visible_gpus(const Machine& machine, const Environment& env) {
  Visibility visibility;
  for (const auto read : {visible_nvidia, visible_amd, visible_intel}) {
    int index = 0;
    for (auto& device : read(machine, env, visibility.warnings)) {
      device.index = index++;
      visibility.gpus.push_back(std::move(device));
    }
  }
  if (!machine.gpus.empty() &&
      std::none_of(machine.gpus.begin(), machine.gpus.end(), [](const Gpu& gpu) { return gpu.permitted; })) {
    visibility.warnings.push_back(
        fmt::format("this node has {} but the job may use none; ask the scheduler or the container engine for them",
                    counted(machine.gpus.size(), "GPU")));
  }
  return visibility;
}

bool names_one_device(const Environment& env) {
  return std::any_of(visibility_variables.begin(), visibility_variables.end(),
                     [&](std::string_view name) { return split(env.text(name), ',').size() == 1; });
}

EnvChanges expose_only(const std::vector<VisibleGpu>& chosen, const Visibility& inherited) {
  const auto has = [&](Vendor vendor) { return !entries_of(inherited.gpus, vendor).empty(); };
  EnvChanges changes;
  if (has(Vendor::amd)) {
    const Strings entries = entries_of(chosen, Vendor::amd);
    changes["ROCR_VISIBLE_DEVICES"] = join(entries, ",");
    for (const char* name : {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"})
      changes[name] = std::nullopt;
    if (has(Vendor::nvidia) && !entries.empty()) {  // else HIP would obey the variable meant for CUDA
      Strings all;
      while (all.size() < entries.size()) all.push_back(std::to_string(all.size()));
      changes["HIP_VISIBLE_DEVICES"] = join(all, ",");
    }
  }
  if (has(Vendor::nvidia)) {
    changes["CUDA_VISIBLE_DEVICES"] = join(entries_of(chosen, Vendor::nvidia), ",");
    changes["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  }
  if (const Strings entries = entries_of(chosen, Vendor::intel); !entries.empty())
    changes["ZE_AFFINITY_MASK"] = join(entries, ",");
  return changes;
}

}  // namespace shunter
