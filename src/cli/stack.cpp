#include "cli/stack.hpp"

#include <algorithm>
#include <memory>

#include "base/files.hpp"
#include "base/new_file.hpp"
#include "cli/inputs.hpp"
#include "report/stack_text.hpp"
#include "stack/parallel.hpp"

namespace shunter {
namespace {

using Count = Parameter::Count;
using Parameters = std::vector<Parameter>;

Parameters with_tree_options(Parameters parameters) {
  parameters.insert(parameters.end(),
                    {{"--tree", "DIR", "a folder of easyconfigs; may repeat, the first wins", Count::some},
                     {"--arch", "NAME", "the value of ARCH (default: this machine's)"},
                     {"--toolchains", "FILE", "the site's own toolchains and their hierarchies"},
                     {"--minimal-toolchains", "", "resolve as eb does with this option"},
                     json_option()});
  return parameters;
}

Parameters with_pair_options(const Parameters& more) {
  Parameters parameters{{"ADDON", "", "the package that should exist for each build", Count::required},
                        {"--for", "BASE", "the package that it depends on", Count::required}};
  parameters.insert(parameters.end(), more.begin(), more.end());
  parameters.insert(parameters.end(), {{"--cuda", "", "only builds of the base with CUDA"},
                                       {"--min-version", "V", "only this version of the base, or newer"},
                                       {"--max-version", "V", "only this version of the base, or older"},
                                       {"--since", "GENERATION", "only toolchains from this one on, such as 2022a"},
                                       {"--installed", "", "only builds with a module in MODULEPATH"}});
  return with_tree_options(std::move(parameters));
}

Strings module_folders(const Environment& env) {
  const auto folders = split(env.text("MODULEPATH"), ':');
  return {folders.begin(), folders.end()};
}

/// Says which files were skipped.
Expected<std::unique_ptr<EasyconfigTree>> load_tree(const Arguments& arguments, const Environment& env) {
  const std::string arch = arguments.has("--arch") ? arguments.text("--arch") : host_architecture();
  const Strings processors{"x86_64", "aarch64", "ppc64le", "riscv64", host_architecture()};
  if (!is_among(arch, processors))
    return fail(fmt::format("unknown processor '{}'", excerpt(arch, 30)), "use x86_64, aarch64, ppc64le or riscv64",
                "--arch");
  SHUNTER_TRY(auto classes, toolchain_classes(arguments.text("--toolchains")));
  SHUNTER_TRY(TreeFiles read, read_trees(arguments.all("--tree"), arch));
  for (const auto& file : read.files) {
    if (!file.fault) continue;
    read.warnings.push_back(fmt::format("{}: skipped: {}{}{}", file.fault->place, file.fault->message,
                                        file.fault->hint.empty() ? "" : "; ", file.fault->hint));
  }
  warn(read.warnings);
  return std::make_unique<EasyconfigTree>(std::move(read.files), std::move(classes), arch,
                                          RobotOptions{arguments.has("--minimal-toolchains"), module_folders(env)});
}

Expected<BaseFilter> read_filter(const Arguments& arguments, const Environment& env) {
  BaseFilter filter{arguments.has("--cuda"), arguments.text("--min-version"), arguments.text("--max-version"),
                    arguments.text("--since")};
  if (!arguments.has("--installed")) return filter;
  if (!env.has_text("MODULEPATH"))
    return fail("MODULEPATH is not set", "run 'module use' on the site's modules first", "--installed");
  filter.module_folders = module_folders(env);
  return filter;
}

/// Warns of all that could make the answer wrong.
Expected<std::vector<BaseCoverage>> coverage(const EasyconfigTree& tree, const Arguments& arguments,
                                             const BaseFilter& filter) {
  for (const Easyconfig* each : tree.builds()) {
    if (each->name == arguments.text("ADDON") || each->name == arguments.text("--for") || each->name == unknown_text)
      warn(problems_of(tree, *each));
  }
  return find_coverage(tree, arguments.text("ADDON"), arguments.text("--for"), filter);
}

Expected<int> list(const Arguments& arguments, const Environment& env) {
  constexpr std::size_t batch = 256;
  SHUNTER_TRY(const auto tree, load_tree(arguments, env));
  const auto& builds = tree->builds();
  const bool json = arguments.has("--json");
  std::vector<std::pair<std::string, Strings>> parts((builds.size() + batch - 1) / batch);
  on_all_cores(parts.size(), [&](std::size_t part) {
    auto& [text, problems] = parts[part];
    for (std::size_t i = part * batch; i < std::min(builds.size(), (part + 1) * batch); ++i) {
      if (json) append_json_line(*builds[i], text);
      if (!json) text += excerpt(fmt::format("{}/{}", builds[i]->name, builds[i]->module_version()), 250) + '\n';
      for (auto& problem : problems_of(*tree, *builds[i])) problems.push_back(std::move(problem));
    }
  });
  for (const auto& part : parts) print(part.first);
  for (const auto& part : parts) warn(part.second);
  return exit_good;
}

Expected<int> gaps(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const BaseFilter filter, read_filter(arguments, env));
  SHUNTER_TRY(const auto tree, load_tree(arguments, env));
  SHUNTER_TRY(const auto rows, coverage(*tree, arguments, filter));
  print(arguments.has("--json")
            ? gaps_json(rows).pretty()
            : gaps_text(rows, arguments.text("ADDON"), arguments.text("--for"), filter.module_folders));
  return exit_good;
}

/// The builds that --only names, or else those that are lacking. A name that fits none becomes a refusal.
Expected<std::vector<const Easyconfig*>> choose_targets(const std::vector<BaseCoverage>& rows,
                                                        const Arguments& arguments, std::vector<Derivation>& refused) {
  const Strings only = arguments.all("--only");
  std::vector<const Easyconfig*> targets;
  Strings names;
  for (const auto& row : rows) {
    names.push_back(row.base->file_name());
    if (only.empty() ? row.covered_by.empty() : is_among(names.back(), only)) targets.push_back(row.base);
  }
  for (const auto& name : only) {
    if (is_among(name, names)) continue;
    const std::string problem =
        fmt::format("{} is not among the builds of {}", excerpt(name, 120), arguments.text("--for"));
    const std::string hint = suggest(name, names, "--only takes a file name that 'shunter stack gaps --json' lists");
    if (targets.empty()) return fail(problem, hint, "--only");
    refused.push_back({name, fmt::format("{}; {}", problem, hint)});
  }
  return targets;
}

Expected<int> derive(const Arguments& arguments, const Environment& env) {
  const std::string addon = arguments.text("ADDON");
  const std::string version = arguments.text("--version");
  const std::string folder = arguments.text("--out");
  SHUNTER_TRY(const BaseFilter filter, read_filter(arguments, env));
  SHUNTER_TRY(const auto tree, load_tree(arguments, env));
  SHUNTER_TRY(const auto rows, coverage(*tree, arguments, filter));
  SHUNTER_CHECK(check_derivable(*tree, addon, version, arguments.text("--for")));
  std::vector<Derivation> all;
  SHUNTER_TRY(const auto targets, choose_targets(rows, arguments, all));
  if (!targets.empty()) SHUNTER_CHECK(make_directories(folder));
  Strings taken;
  for (const Easyconfig* target : targets) {
    Derivation& each = all.emplace_back(derive_easyconfig(*tree, addon, version, *target, taken));
    if (!each.refusal.empty()) continue;
    taken.push_back(each.file_name);
    const auto written = write_new_file(fmt::format("{}/{}", folder, each.file_name), each.text);
    if (!written) each.refusal = written.error().message;
  }
  print(arguments.has("--json") ? derivations_json(all).pretty() : derivations_text(all, folder));
  const bool complete =
      std::all_of(all.begin(), all.end(), [](const Derivation& each) { return each.refusal.empty(); });
  return complete ? exit_good : exit_negative_verdict;
}

}  // namespace

Subcommands stack_subcommands() {
  return {
      {"stack list",
       "List easyconfigs with their dependencies resolved",
       with_tree_options({}),
       {"shunter stack list --tree site --tree easyconfigs --json"},
       list},
      {"stack gaps",
       "Show which builds of a base lack an add-on",
       with_pair_options({}),
       {"shunter stack gaps Horovod --for PyTorch --tree easyconfigs --cuda"},
       gaps},
      {"stack derive",
       "Write the lacking easyconfigs from the nearest ones",
       with_pair_options({{"--version", "V", "the add-on's version; some file must have it", Count::required},
                          {"--out", "DIR", "where the new files go; none is overwritten", Count::required},
                          {"--only", "BASE_FILE", "only for this build of the base; may repeat", Count::any}}),
       {"shunter stack derive Horovod --version 0.28.1 --for PyTorch --cuda \\\n    --tree easyconfigs --out new"},
       derive},
      stack_test_subcommand(),
      stack_report_subcommand(),
      stack_step_subcommand(),
  };
}

}  // namespace shunter
