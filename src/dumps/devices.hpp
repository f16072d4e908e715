#pragma once

#include "dumps/xml.hpp"
#include "machine/machine.hpp"

namespace shunter {

/// Collects the GPUs and NICs among a dump's PCI devices.
class DumpDevices {
 public:
  /// False if the element's address or type cannot be read.
  bool add(const XmlElement& element, const PciDevice& pci);
  [[nodiscard]] bool is_past_limit() const;
  void move_into(Machine& machine) &&;

 private:
  struct NumberedGpu {
    Gpu gpu;
    std::optional<int> number;  ///< in its runtime, if the dump tells
  };

  void add_gpus(const XmlElement& element, const PciDevice& pci, Vendor vendor);

  std::vector<NumberedGpu> gpus_;
  std::vector<Nic> nics_;
};

/// The value of an <info> child; empty if there is none.
std::string_view info_of(const XmlElement& element, std::string_view name);

}  // namespace shunter
