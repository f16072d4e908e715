#include "base/capture.hpp"
#include "base/program.hpp"
#include "base/table.hpp"
#include "cli/inputs.hpp"
#include "job/site_draft.hpp"
#include "job/sites.hpp"

namespace shunter {
namespace {

constexpr double patience = 30;

Expected<int> list_sites(const Arguments& arguments, const Environment& env) {
  Json listed = Json::array();
  std::string text;
  for (const auto& site : named_sites(env)) {
    const Source source = read_site(site);
    std::string description = source.errors.empty() ? "" : "broken: " + source.errors.front().message;
    for (const auto& [key, setting] : source.settings) {
      if (key == "site.description" && description.empty()) description = setting.value.text;
    }
    Strings partitions;
    for (const auto& partition : source.partitions) partitions.push_back(partition.name);
    listed.push(Json::object(
        {{"name", site.name}, {"path", site.path}, {"description", description}, {"partitions", partitions}}));
    text += fmt::format("{}  ({})\n", excerpt(site.name, 60), excerpt(site.path, 200));
    if (!description.empty()) text += wrapped(excerpt(description, 400), "  ", "  ");
    if (!partitions.empty()) text += wrapped(excerpt(join(partitions, ", "), 400), "  partitions: ", "    ");
  }
  text += fmt::format("\nLooked in:\n  {}\n", join(site_folders(env), "\n  "));
  print(arguments.has("--json") ? Json::object({{"sites", listed}}).pretty() : text);
  return exit_good;
}

Expected<int> show_site(const Arguments& arguments, const Environment& env) {
  SHUNTER_TRY(const NamedSite site, find_site(arguments.text("SITE"), env));
  SHUNTER_TRY(const std::string text,
              site.built_in.empty() ? read_text_file(site.path, 4 << 20) : std::string(site.built_in));
  print(text);
  return exit_good;
}

std::string cluster_name(const Environment& env) {
  const std::string config = capture({"scontrol", "show", "config"}, env, patience).value_or(Captured{}).out;
  for (const auto line : split(config, '\n')) {
    if (const auto parts = words(line); parts.size() == 3 && parts[0] == "ClusterName") return std::string(parts[2]);
  }
  return "";
}

Expected<int> init_site(const Arguments& arguments, const Environment& env) {
  const std::string path = arguments.text("--out");
  if (path_exists(path)) return fail("the file exists, and is left as it is", "name another, or remove it", path);
  const Strings engines = container_engines(env);
  SiteSurvey survey{arguments.text("NAME"), std::nullopt, engines.empty() ? "" : engines.front(), {}};
  SHUNTER_TRY(survey.machine, load_machine(arguments));
  if (find_program("sinfo", env)) {
    SHUNTER_TRY(const Captured sinfo,
                capture({"sinfo", "--noheader", fmt::format("--format={}", sinfo_format)}, env, patience));
    if (!sinfo.succeeded()) {
      return fail("sinfo failed: " + (sinfo.timed_out ? "it did not answer" : excerpt(trim(sinfo.err), 300)),
                  "try again when Slurm answers, or start from 'shunter site show local'");
    }
    survey.sinfo = sinfo.out;
    if (survey.name.empty()) survey.name = cluster_name(env);
  }
  if (survey.name.empty()) survey.name = host_name();
  if (path.empty() || path == "-") {
    print(draft_site(survey));
    return exit_good;
  }
  SHUNTER_CHECK(make_directories(parent_path(path)));
  SHUNTER_CHECK(write_file(path, draft_site(survey)));
  print(fmt::format("Wrote {}\nCheck it, then use it with --site.\n", path));
  return exit_good;
}

}  // namespace

Subcommands site_subcommands() {
  return {{"site list", "List the sites that can be given by name", {json_option()}, {"shunter site list"}, list_sites},
          {"site show",
           "Print a site's file",
           {{"SITE", "", "a name or a file", Parameter::Count::required}},
           {"shunter site show dgx-b300 > cluster.toml"},
           show_site},
          {"site init",
           "Draft a site file from Slurm and this node",
           {{"NAME", "", "the site's name (default: the cluster's, or this node's)"},
            {"--out", "FILE", "write a new file (default: standard output)"},
            sysroot_option()},
           {"shunter site init --out ~/.config/shunter/sites/default.toml"},
           init_site}};
}

}  // namespace shunter
