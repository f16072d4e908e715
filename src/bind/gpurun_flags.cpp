#include <array>

#include "base/table.hpp"
#include "bind/gpurun.hpp"

namespace shunter {
namespace {

struct Flag {
  std::string_view spellings;
  std::string_view help;
  void (*set)(Gpurun&);
};

constexpr std::array<Flag, 15> flags{{
    {"-taskset", "the CPUs of the GPU's NUMA node, no memory policy (default)",
     [](Gpurun& g) { g.strict_memory = false; }},
    {"-m -numactl -numatcl", "also bind memory strictly to that node", [](Gpurun& g) { g.strict_memory = true; }},
    {"-l", "allocate memory locally instead", [](Gpurun& g) { g.local_memory = true; }},
    {"-md", "-md N: N GPUs for each rank", nullptr},
    {"-nr", "ROCR_VISIBLE_DEVICES is the NUMA node; no discovery", [](Gpurun& g) { g.numa_from = NumaFrom::visible; }},
    {"-nm", "the local rank is the NUMA node; no discovery", [](Gpurun& g) { g.numa_from = NumaFrom::rank; }},
    {"-nobind", "select the GPU and bind nothing", [](Gpurun& g) { g.bind = false; }},
    {"-nomask", "no CU masks; ranks take the GPUs in turn", [](Gpurun& g) { g.masking = Gpurun::Masking::nomask; }},
    {"-dryrun", "print what would be done", [](Gpurun& g) { g.dry_run = true; }},
    {"-topo", "list the GPUs and exit", [](Gpurun& g) { g.show_topology = true; }},
    {"-s -q --quiet", "print only warnings (default)", [](Gpurun& g) { g.verbosity = 0; }},
    {"-v", "say what was applied", [](Gpurun& g) { g.verbosity = 1; }},
    {"-vv -vvv", "also list the node's GPUs", [](Gpurun& g) { g.verbosity = 2; }},
    {"-rocmsmi", "accepted; the kernel is asked directly", [](Gpurun& /*unused*/) {}},
    {"-amdsmi", "accepted likewise", [](Gpurun& /*unused*/) {}},
}};

const Flag* find_flag(std::string_view word) {
  for (const auto& flag : flags) {
    if (is_one_of(word, flag.spellings)) return &flag;
  }
  return nullptr;
}

Expected<std::optional<int>> integer_variable(const Environment& env, std::string_view name) {
  if (env.has_text(name) && !env.integer(name)) {
    return fail(fmt::format("{}={} is not a whole number", name, excerpt(env.text(name), 40)), "correct or unset it");
  }
  return env.integer(name);
}

}  // namespace

bool is_gpurun_flag(std::string_view word) { return find_flag(word) != nullptr; }

bool gpurun_flag_takes_value(std::string_view flag) { return flag == "-md"; }

Strings gpurun_flag_names() {
  Strings names;
  for (const auto& flag : flags) {
    for (const auto spelling : words(flag.spellings)) names.emplace_back(spelling);
  }
  return names;
}

Expected<void> set_gpurun_flag(Gpurun& gpurun, std::string_view flag, std::string_view value) {
  if (!gpurun_flag_takes_value(flag)) {
    find_flag(flag)->set(gpurun);
    return {};
  }
  gpurun.multi_devices = parse_int(value);
  if (gpurun.multi_devices >= 1) return {};
  return fail(fmt::format("-md: '{}' is not a number of GPUs", excerpt(value, 40)), "give 1 or more");
}

Expected<void> read_gpurun_variables(Gpurun& gpurun, const Environment& env) {
  SHUNTER_TRY(const auto bias, integer_variable(env, "GPURUN_DEVICE_BIAS"));
  SHUNTER_TRY(const auto bypass, integer_variable(env, "GPURUN_BYPASS"));
  gpurun.bias = bias.value_or(0);
  gpurun.bind = gpurun.bind && bypass.value_or(0) == 0;
  gpurun.device_types = env.text("GPURUN_VISIBLE_DEVICE_TYPES");
  if (!gpurun.verbosity) gpurun.verbosity = env.integer("GPURUN_VERBOSE");

  const std::string policy = lower(trim(env.text("GPURUN_MASK_POLICY")));
  if (!policy.empty() && !is_one_of(policy, "mutex nomask preset")) {
    return fail(fmt::format("GPURUN_MASK_POLICY={} is not one of mutex, nomask", excerpt(policy, 40)),
                "correct or unset it");
  }
  if (policy == "nomask") gpurun.masking = Gpurun::Masking::nomask;
  if (policy == "preset" || env.has_text("HSA_CU_MASK")) gpurun.masking = Gpurun::Masking::preset;
  if (gpurun.multi_devices) gpurun.masking = Gpurun::Masking::nomask;
  return {};
}

Expected<void> translate_gpurun(Gpurun& gpurun, Placement& placement) {
  if (placement.visible != VisibleMode::all || placement.gpus_per_rank != 1 || !placement.gpu_order.empty() ||
      placement.numa_from != NumaFrom::gpu) {
    return fail(
        "gpurun selects GPUs in its own way, so --visible, --gpus-per-rank, --gpu-order and --numa-from do not go with "
        "it",
        "use -md, -nr, -nm or GPURUN_DEVICE_BIAS instead");
  }
  const bool forced = gpurun.numa_from != NumaFrom::gpu;
  if (forced && gpurun.multi_devices)
    return fail("-md selects GPUs, which -nr and -nm do not look for", "give only one of them");
  if (gpurun.strict_memory && gpurun.local_memory) gpurun.warnings.emplace_back("-l and -m were both given; -l wins");
  placement.numa_from = gpurun.numa_from;
  if (!placement.cpus_given) placement.cpus = gpurun.bind ? CpuMode::numa : CpuMode::none;
  if (!placement.mem_given) {
    placement.mem = gpurun.strict_memory || forced ? MemMode::bind : MemMode::none;
    if (gpurun.local_memory) placement.mem = MemMode::local;
    if (!gpurun.bind) placement.mem = MemMode::none;
  }
  placement.cpus_given = placement.mem_given = true;
  return {};
}

std::string gpurun_help() {
  std::vector<Strings> rows;
  rows.reserve(flags.size());
  for (const auto& flag : flags) rows.push_back({replace_all(flag.spellings, " ", ", "), std::string(flag.help)});
  return fmt::format(
      "Usage: gpurun [FLAGS] PROGRAM ARGS...   (or shunter-bind --gpurun ...)\n\n"
      "Gives this rank one GPU and the CPUs of that GPU's NUMA node.\n\n{}\n"
      "Variables: GPURUN_DEVICE_BIAS, GPURUN_BYPASS, GPURUN_MASK_POLICY,\n"
      "GPURUN_VISIBLE_DEVICE_TYPES, GPURUN_VERBOSE.\n\n"
      "Examples:\n"
      "  mpirun -np 4 gpurun ./solver\n"
      "  mpirun -np 4 gpurun -nm ./solver\n"
      "  gpurun -topo\n",
      format_table(rows, "  "));
}

}  // namespace shunter
