#include "stack/building.hpp"

#include <algorithm>
#include <set>

#include "base/capture.hpp"
#include "base/json.hpp"
#include "base/program.hpp"

namespace shunter {
namespace {

/// A TOML string in which nothing is read as a name.
std::string job_string(std::string_view text) {
  return replace_all(trim(Json(replace_all(text, "${", "$${")).line()), "\x7f", "\\u007f");
}

/// The file names of all that a build needs, however far down.
std::set<std::string> needed_by(const Easyconfig& build, const EasyconfigTree& tree) {
  std::set<std::string> names;
  for (std::vector<const Easyconfig*> open{&build}; !open.empty();) {
    const Easyconfig& file = *open.back();
    open.pop_back();
    const auto visit = [&](const Easyconfig* each) {
      if (each != nullptr && names.insert(each->file_name()).second) open.push_back(each);
    };
    visit(tree.find(file.toolchain));
    for (const auto& each : file.dependencies) {
      visit(each.file);
      // Where the trees do not tell its toolchain, any will do.
      if (each.file == nullptr) names.insert(fmt::format("{}/{}", each.name, each.version));
    }
  }
  return names;
}

std::string without_colour(std::string_view line) {
  std::string plain;
  bool in_code = false;
  for (const char c : line) {
    in_code = in_code || c == '\x1b';
    if (!in_code) plain += c;
    in_code = in_code && c != 'm';
  }
  return plain;
}

}  // namespace

std::vector<Easyconfig> in_build_order(std::vector<Easyconfig> files, const EasyconfigTree& tree) {
  std::vector<std::set<std::string>> needs;
  needs.reserve(files.size());
  for (const auto& file : files) needs.push_back(needed_by(file, tree));
  std::vector<std::size_t> order;
  std::vector<bool> seen(files.size());
  const auto visit = [&](const auto& self, std::size_t index) -> void {
    if (seen[index]) return;
    seen[index] = true;
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (needs[index].contains(files[i].file_name()) ||
          needs[index].contains(fmt::format("{}/{}", files[i].name, files[i].version)))
        self(self, i);
    }
    order.push_back(index);
  };
  for (std::size_t i = 0; i < files.size(); ++i) visit(visit, i);
  std::vector<Easyconfig> sorted;
  sorted.reserve(files.size());
  for (const std::size_t index : order) sorted.push_back(std::move(files[index]));
  return sorted;
}

std::string build_job_text(const std::string& name, const std::string& shunter_path, const Strings& eb_command) {
  Strings command{job_string(shunter_path), R"("stack-step")", R"("${run_dir}/host.json")", R"("--")"};
  for (const auto& word : eb_command) command.push_back(job_string(word));
  return fmt::format(
      "name = {}\ncommand = [{}]\n"
      "launch.launcher = \"none\"\nresources.nodes = 1\nresources.ranks_per_node = 1\n"
      "container.engine = \"none\"\n"  // a site's image is for its jobs
      "sanity.expect = ['COMPLETED: Installation ended successfully']\n",
      job_string(name), join(command, ", "));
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
    if (contains(line, "FAILED: Installation ended unsuccessfully: ")) output.error = after("unsuccessfully: ");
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
