#include "launch/tuner.hpp"

#include "launch/architecture.hpp"
#include "plugin/digest.hpp"
#include "tune/lint.hpp"
#include "tune/table_file.hpp"

namespace shunter {

bool uses_tuner(const Case& resolved) {
  return !resolved.text("tuner.table").empty() || resolved.text("tuner.record") == "true";
}

std::string tuner_plugin_path(const std::string& wrapper) {
  return fmt::format("{}/lib/{}", parent_path(parent_path(wrapper)), tuner_library_name);
}

Checked<TunerSetup> plan_tuner(const Case& resolved, const RunFolder& folder, const LaunchContext& context) {
  TunerSetup setup;
  if (!uses_tuner(resolved)) return setup;
  const std::string path = input_path(resolved, "tuner.table");
  const std::string origin = resolved.settings.origin(path.empty() ? "tuner.record" : "tuner.table");
  setup.plugin = tuner_plugin_path(node_wrapper(resolved, context));
  constexpr std::size_t longest_name = 254;  // NCCL cuts it there, and then runs untuned without a word
  if (setup.plugin.size() > longest_name) {
    return tl::make_unexpected(
        Errors{{"the path of the tuner plugin is too long for NCCL", "install shunter under a shorter one", origin}});
  }

  std::string digest;
  if (!path.empty()) setup.table_copy = fmt::format("{}/{}", folder.path(), tuner_run_table);
  if (!path.empty() && !awaits_setup(resolved, path)) {
    auto table = read_tuner_table(path);
    if (!table) {
      for (auto& error : table.error()) error.place = error.place.empty() ? origin : error.place;
      return tl::make_unexpected(std::move(table.error()));
    }
    digest = table->digest;
    setup.table_bytes = std::move(table->bytes);
  }
  // Empty values count as unset, and keep out what the caller or the image has.
  const bool records = resolved.text("tuner.record") == "true";
  setup.variables = {
      {tuner_plugin_variable, setup.plugin},
      {tuner_table_variable, setup.table_copy},
      {tuner_digest_variable, digest},
      {tuner_record_variable, records ? "TRUE" : ""},
      {tuner_record_file_variable, records ? fmt::format("{}/{}", folder.path(), tuner_run_recording) : ""}};
  return setup;
}

Strings tuner_warnings(const Case& resolved, const LaunchContext& context) {
  Strings warnings;
  if (!uses_tuner(resolved)) return warnings;
  const Environment env = resolved.environment(context.env);
  const std::string_view other = env.text(tuner_plugin_variable);
  if (!other.empty() && other != tuner_plugin_path(node_wrapper(resolved, context)))
    warnings.push_back(fmt::format("[tuner] displaces {}={}", tuner_plugin_variable, excerpt(other, 200)));
  const std::string_view table = env.text(tuner_table_variable);
  if (!table.empty() && table != input_path(resolved, "tuner.table")) {
    warnings.push_back(fmt::format("[tuner] displaces the table {}={}; to keep it, name it as tuner.table",
                                   tuner_table_variable, excerpt(table, 200)));
  }
  const std::string net = lower(fmt::format("{} {}", env.text("NCCL_NET_PLUGIN"), env.text("NCCL_NET")));
  const bool has_hook = lower(resolved.text("container.annotations.com.hooks.aws_ofi_nccl.enabled")) == "true";
  if (has_hook || contains(net, "ofi") || contains(net, "libfabric") || contains(net, "gib")) {
    warnings.emplace_back(
        "[tuner] displaces any tuner inside the network plugin, such as aws-ofi-nccl's, even if it only records");
  }
  const std::string path = input_path(resolved, "tuner.table");
  const auto own = path.empty() ? TunerTable{} : read_tuner_table(path).value_or(TunerTable{});
  auto dead = lint_table(own.rules, env);
  std::erase_if(dead, [](const TableFinding& finding) { return !finding.is_dead; });
  if (!dead.empty()) {
    warnings.push_back(fmt::format("{}:{}: {}; {} of the table can never apply, see 'shunter tune lint'", path,
                                   dead.front().line, dead.front().message, counted(dead.size(), "rule")));
  }
  return warnings;
}

}  // namespace shunter
