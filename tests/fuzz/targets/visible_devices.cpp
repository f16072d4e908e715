#include "fuzz.hpp"
#include "machine/visible.hpp"

namespace shunter {
namespace {

/// Four GPUs, of which a cgroup withholds the second.
Machine machine_of(Vendor vendor) {
  Machine machine;
  for (int i = 0; i < 4; ++i) {
    machine.gpus.push_back({.pci = {fmt::format("0000:1{}:00.0", i)},
                            .vendor = vendor,
                            .permitted = i != 1,
                            .uuid = fmt::format("GPU-{}bcdef0123456789", i)});
  }
  return machine;
}

}  // namespace

void fuzz(std::string_view text) {
  const Environment env = environment_in(text);
  names_one_device(env);
  for (const Vendor vendor : {Vendor::nvidia, Vendor::amd, Vendor::intel}) {
    const Machine machine = machine_of(vendor);
    const Visibility inherited = visible_gpus(machine, env);
    for (const auto& device : inherited.gpus) {
      if (!device.gpu) continue;
      require(machine.gpus.at(*device.gpu).permitted, "a visible GPU is permitted");
      Environment narrowed = env;
      narrowed.apply(expose_only({device}, inherited));
      const auto left = visible_gpus(machine, narrowed).gpus;
      require(left.size() == 1 && left[0].gpu == device.gpu, "a rank that is given one GPU sees that one");
    }
  }
}

}  // namespace shunter
