#include "stack/building.hpp"

#include <algorithm>
#include <set>

#include "base/capture.hpp"
#include "base/json.hpp"
#include "base/program.hpp"
#include "judge/log_line.hpp"

namespace shunter {
namespace {

/// eb --extended-dry-run goes on to report a success.
constexpr std::string_view dry_run_mark = " DRY RUN using ";
constexpr std::string_view failure_mark = "FAILED: Installation ended unsuccessfully";

/// A TOML string in which nothing is read as a name.
std::string job_string(std::string_view text) {
  return replace_all(trim(Json(replace_all(text, "${", "$${")).line()), "\x7f", "\\u007f");
}

/// "...: REASON (took 3 secs)". EasyBuild 4 has " (build directory: PATH)" before the colon.
std::string failure_reason(std::string_view rest) {
  const std::size_t colon = rest.find(": ", rest.starts_with(" (") ? rest.find("): ") : 0);
  if (colon == std::string_view::npos) return "";
  rest.remove_prefix(colon + 2);
  return std::string(trim(rest.substr(0, rest.rfind(" (took "))));
}

}  // namespace

std::vector<Easyconfig> in_build_order(const std::vector<Easyconfig>& files, const EasyconfigTree& tree) {
  std::map<std::string, std::size_t> by_file;
  std::multimap<std::pair<std::string, std::string>, const Easyconfig*> by_version;
  for (std::size_t i = 0; i < files.size(); ++i) {
    by_file[files[i].file_name()] = i;
    by_version.emplace(std::pair(files[i].name, files[i].version), &files[i]);
  }
  // Depth first, through the trees too. A file comes up twice: before what it needs, and after.
  std::vector<std::pair<const Easyconfig*, bool>> open;
  for (auto each = files.rbegin(); each != files.rend(); ++each) open.emplace_back(&*each, false);
  std::set<std::string> seen;
  std::vector<Easyconfig> sorted;
  while (!open.empty()) {
    const auto [file, is_ready] = open.back();
    open.pop_back();
    if (file == nullptr) continue;
    const auto given = by_file.find(file->file_name());
    if (is_ready && given != by_file.end()) sorted.push_back(files[given->second]);
    if (is_ready || !seen.insert(file->file_name()).second) continue;
    open.emplace_back(file, true);
    open.emplace_back(tree.find(file->toolchain), false);
    for (const auto& each : file->dependencies) {
      open.emplace_back(each.file, false);
      if (each.file != nullptr) continue;
      // Where the trees do not tell its toolchain, any will do.
      const auto [first, last] = by_version.equal_range({each.name, each.version});
      for (auto same = first; same != last; ++same) open.emplace_back(same->second, false);
    }
  }
  return sorted;
}

std::string build_job_text(const std::string& name, const std::string& shunter_path, const Strings& eb_command) {
  Strings command{job_string(shunter_path), R"("stack-step")", R"("${run_dir}/host.json")", R"("--")"};
  for (const auto& word : eb_command) command.push_back(job_string(word));
  return fmt::format(
      "name = {}\ncommand = [{}]\n"
      "launch.launcher = \"none\"\nresources.nodes = 1\nresources.ranks_per_node = 1\n"
      "container.engine = \"none\"\n"                // a site's image is for its jobs
      "env.EASYBUILD_OUTPUT_STYLE = \"no_color\"\n"  // with Rich installed, eb would break its lines at column 80
      "sanity.expect = ['COMPLETED: Installation ended successfully']\n"
      "sanity.forbid = ['{}']\n",
      job_string(name), join(command, ", "), dry_run_mark);
}

EasybuildOutput read_easybuild_output(std::string_view text) {
  EasybuildOutput output;
  for (const auto raw : split(text, '\n')) {
    const std::string line = without_colour(raw);
    const auto after = [&](std::string_view mark) {
      return std::string(trim(line.substr(line.find(mark) + mark.size())));
    };
    if (contains(line, "No easyconfigs left to be built")) output.was_installed = true;
    if (contains(line, ">> generating module file @ ")) output.module_file = after("file @ ");
    if (contains(line, dry_run_mark)) output.error = "eb made only a dry run";
    if (const auto at = line.find(failure_mark); at != std::string::npos)
      output.error = failure_reason(std::string_view(line).substr(at + failure_mark.size()));
    if (output.error.empty() && contains(line, "ERROR: ")) output.error = after("ERROR: ");
  }
  return output;
}

Expected<Environment> load_module(const std::string& module_file, const Environment& env) {
  constexpr double patience = 120;
  std::string tool;
  for (const std::string_view name :
       {env.text("LMOD_CMD"), env.text("MODULES_CMD"), std::string_view("lmod"), std::string_view("modulecmd")}) {
    if (tool.empty() && !name.empty()) tool = find_program(std::string(name), env).value_or("");
  }
  if (tool.empty()) return fail("no module command was found; set LMOD_CMD or MODULES_CMD");
  if (module_file.empty()) return fail("eb did not say where it wrote the module");
  const std::string folder = parent_path(parent_path(module_file));
  std::string module = module_file.substr(std::min(folder.size() + 1, module_file.size()));
  if (module.ends_with(".lua")) module.resize(module.size() - 4);
  Environment loading = env;
  loading.prepend("MODULEPATH", folder);
  loading.set("LMOD_IGNORE_CACHE", "1");  // the module is newer than any cache
  SHUNTER_TRY(
      const Captured done,
      capture({"bash", "-c", R"(code=$("$1" bash load "$2") && eval "$code" >&2 && exec env -0)", "bash", tool, module},
              loading, patience));
  Environment loaded = Environment::from_block(done.out);
  const auto modules = split(loaded.text("LOADEDMODULES"), ':');
  if (done.succeeded() && std::find(modules.begin(), modules.end(), module) != modules.end()) return loaded;
  return fail(fmt::format("the module {} does not load: {}", module, trim(done.err)));
}

}  // namespace shunter
