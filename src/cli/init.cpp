#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/table.hpp"
#include "cli/inputs.hpp"

namespace shunter {
namespace {

constexpr std::string_view job_file = "/job.toml";

const std::vector<EmbeddedFile>& shipped_files() {
  static const std::vector<EmbeddedFile> files{
#include "data/examples.inc"
#include "data/jobs.inc"
  };
  return files;
}

/// Each job's name and description.
std::vector<std::pair<std::string, std::string>> shipped_jobs() {
  std::vector<std::pair<std::string, std::string>> jobs;
  for (const auto& file : shipped_files()) {
    if (!file.path.ends_with(job_file)) continue;
    jobs.emplace_back(file.path.substr(0, file.path.size() - job_file.size()), "");
    for (const auto& [key, setting] : parse_job(file.text, "job.toml").settings) {
      if (key == "description") jobs.back().second = setting.value.text;
    }
  }
  return jobs;
}

Expected<int> list_jobs(bool json) {
  Json listed = Json::array();
  std::string text;
  for (const auto& [name, description] : shipped_jobs()) {
    listed.push(Json::object({{"name", name}, {"description", description}}));
    text += wrapped(description, fmt::format("  {:16}", name), std::string(18, ' '));
  }
  print(json ? Json::object({{"jobs", listed}}).pretty()
             : fmt::format("'shunter init NAME' copies one of these jobs:\n\n{}", text));
  return exit_good;
}

Expected<int> init(const Arguments& arguments, const Environment&) {
  if (!arguments.has("NAME")) return list_jobs(arguments.has("--json"));
  const std::string name = arguments.text("NAME");
  if (find_embedded(shipped_files(), fmt::format("{}{}", name, job_file)) == nullptr) {
    Strings names;
    for (const auto& job : shipped_jobs()) names.push_back(job.first);
    return fail(fmt::format("there is no shipped job '{}'", excerpt(name, 60)),
                suggest(name, names, "choose one of " + join(names, ", ")));
  }
  const std::string folder = arguments.has("DIR") ? arguments.text("DIR") : name;
  std::vector<std::pair<std::string, std::string_view>> copies;
  for (const auto& file : shipped_files()) {
    if (!file.path.starts_with(name + "/")) continue;
    const std::string path = fmt::format("{}{}", folder, file.path.substr(name.size()));
    if (path_exists(path))
      return fail("the file exists, so nothing was copied", "name another folder: shunter init NAME DIR", path);
    copies.emplace_back(path, file.text);
  }
  Strings paths;
  for (const auto& [path, text] : copies) {
    SHUNTER_CHECK(make_directories(parent_path(path)));
    SHUNTER_CHECK(write_file(path, text));
    paths.push_back(path);
  }
  print(arguments.has("--json")
            ? Json::object({{"files", paths}}).pretty()
            : fmt::format("Wrote {}\nRead it, then:\n  shunter run {} --dry-run\n", join(paths, "\n      "),
                          shell_quote(fmt::format("{}{}", folder, job_file))));
  return exit_good;
}

}  // namespace

Subcommand init_subcommand() {
  return {"init",
          "Copy a shipped job to start from, or list them",
          {{"NAME", "", "the job; without it, list them"},
           {"DIR", "", "the folder to copy it to (default: its name)"},
           json_option()},
          {"shunter init", "shunter init llama-b300 benchmarks/llama"},
          init};
}

}  // namespace shunter
