#include "launch/container.hpp"

#include <algorithm>

#include "launch/architecture.hpp"
#include "launch/tuner.hpp"

namespace shunter {
namespace {

struct Mount {
  std::string source;
  std::string target;
  std::string flags{};

  [[nodiscard]] std::string text() const {
    return fmt::format("{}:{}{}{}", source, target, flags.empty() ? "" : ":", flags);
  }
};

/// SOURCE[:TARGET[:FLAGS]]
Mount parse_mount(std::string_view text) {
  auto parts = split(text, ':');
  parts.resize(3);
  return {std::string(parts[0]), std::string(parts[1].empty() ? parts[0] : parts[1]), std::string(parts[2])};
}

/// Those of the case, then what its set-up steps made. Of two with one target the later wins, as layers do.
std::vector<Mount> case_mounts(const Case& resolved, const LateText::Values& names) {
  std::vector<Mount> mounts;
  const auto add = [&](Mount mount) {
    std::erase_if(mounts, [&](const Mount& earlier) { return earlier.target == mount.target; });
    mounts.push_back(std::move(mount));
  };
  for (const auto& item : resolved.late_texts("container.mounts")) {
    if (!item.str().empty()) add(parse_mount(item.filled(names).str()));
  }
  for (const auto& step : resolved.setup) {
    if (step.output != resolved.text("container.image")) add({step.output, step.output});
  }
  return mounts;
}

std::vector<Mount> own_mounts(const Case& resolved, const RunFolder& folder, const LaunchContext& context) {
  const std::string wrapper = node_wrapper(resolved, context);
  std::vector<Mount> mounts{{folder.path(), folder.path()}, {wrapper, wrapper, "ro"}};
  if (uses_tuner(resolved)) mounts.push_back({tuner_plugin_path(wrapper), tuner_plugin_path(wrapper), "ro"});
  return mounts;
}

/// The container engine would expand "${...}" in any value.
std::string edf_string(std::string_view text) { return toml_string(replace_all(text, "$", "$$")); }

std::string edf_text(const Case& resolved, const std::string& image, const Strings& mounts, const std::string& workdir,
                     const EnvChanges& variables) {
  std::string text = fmt::format("image = {}\nmounts = [\n", edf_string(image));
  for (const auto& mount : mounts) text += fmt::format("  {},\n", edf_string(mount));
  text += "]\n";
  if (!workdir.empty()) text += fmt::format("workdir = {}\n", edf_string(workdir));
  text += "\n[env]\n";
  for (const auto& [name, value] : variables)
    text += fmt::format("{} = {}\n", toml_key(name), edf_string(value.value_or("")));
  constexpr std::string_view table = "container.annotations.";
  const Strings annotations = resolved.settings.names_under(table);
  if (!annotations.empty()) text += "\n[annotations]\n";
  for (const auto& name : annotations)
    text += fmt::format("{} = {}\n", toml_key(name), edf_string(resolved.text(fmt::format("{}{}", table, name))));
  return text;
}

/// Apptainer passes on the host's devices by itself, but not NVIDIA's driver libraries. Without them a program may
/// quietly run on the CPU; where there are none, asking for them costs a warning.
bool needs_nvidia_driver(const Case& resolved) {
  for (const auto& word : resolved.texts("container.args")) {
    if (word == "--nv" || word == "--nvccli" || word == "--no-nv" || word == "--rocm") return false;
  }
  if (const std::string vendor = resolved.text("node.gpu_vendor"); !vendor.empty()) return vendor == "nvidia";
  return parse_int(resolved.text("node.gpus")) > 0 || resolved.text("slurm.gres").starts_with("gpu") ||
         path_exists("/dev/nvidiactl");
}

void check_mounts(const Case& resolved, const RunFolder& folder, const LaunchContext& context, Errors& errors) {
  const std::string engine = container_engine(resolved);
  const LateText::Values names = known_names(folder, venue_of(resolved, context.env));
  const std::string_view separators = engine == "edf" ? ":" : ":,";
  for (const auto& mount : own_mounts(resolved, folder, context)) {
    if (mount.source.find_first_of(separators) == std::string::npos) continue;
    errors.push_back({fmt::format("{} cannot mount {}", engine, excerpt(mount.source, 200)),
                      "use a path with no comma or colon", resolved.settings.origin("container.engine")});
  }
  for (const std::string_view key : {"container.mounts", "container.workdir"}) {
    for (const auto& item : resolved.late_texts(key)) {
      const auto reject = [&](std::string_view why, std::string hint) {
        errors.push_back({fmt::format("'{}' in {} {}", excerpt(item.str(), 200), key, why), std::move(hint),
                          resolved.settings.origin(key)});
      };
      const LateText filled = item.filled(names);
      const std::string text = filled.str();
      const Mount mount = parse_mount(text);
      if (!filled.is_literal()) {
        reject("is not known yet when the container starts", "of the late names, only ${run_dir} can stand here");
      } else if (has_control_character(text)) {
        reject("holds a control character", "remove it");
      } else if (key == "container.workdir" || text.empty()) {
        continue;
      } else if (split(text, ':').size() > 3 || mount.source.empty() || !mount.target.starts_with('/')) {
        reject("is not a mount", "write PATH or SOURCE:TARGET[:FLAGS], with absolute paths");
      } else if (engine != "edf" && contains(text, ",")) {
        reject(fmt::format("holds a comma, where {} would split it", engine),
               "give one mount in each item of the list");
      }
    }
  }
}

}  // namespace

std::string container_engine(const Case& resolved) {
  std::string engine = resolved.text("container.engine");
  const bool has_none = engine == "none" || resolved.text("container.image").empty() || has_script(resolved);
  return has_none ? "" : engine;
}

std::string image_path(const Case& resolved) {
  constexpr std::string_view transports =
      "library shub docker docker-archive docker-daemon oci oci-archive http https oras buildkit dockerfile";
  const std::string engine = container_engine(resolved);
  const std::string image = resolved.text("container.image");
  const bool is_uri =
      contains(image, "://") || (contains(image, ":") && is_one_of(split(image, ':').front(), transports));
  // To the other engines a bare name is a registry's.
  const bool is_path = image.starts_with('/') || image.starts_with("./") || image.starts_with("../") ||
                       (engine == "apptainer" && !is_uri);
  return is_path && !engine.empty() ? input_path(resolved, "container.image") : "";
}

std::optional<Strings> paths_in_container(const Case& resolved) {
  const std::string engine = container_engine(resolved);
  if (engine.empty()) return std::nullopt;
  Strings paths;
  for (auto& mount : case_mounts(resolved, {})) paths.push_back(std::move(mount.target));
  if (engine == "apptainer") paths.insert(paths.end(), {absolute_path("."), "/tmp", "/var/tmp"});
  return paths;
}

bool stays_off_host(std::string_view variable) {
  return is_one_of(variable, "PATH HOME TMPDIR") || variable.starts_with("LD_");
}

std::string edf_path(const RunFolder& folder) { return folder.path() + "/environment.toml"; }

ContainerEntry plan_container(const Case& resolved, const RunFolder& folder, const LaunchContext& context,
                              const EnvChanges& variables, const Strings& passed_by_name) {
  ContainerEntry entry;
  const std::string engine = container_engine(resolved);
  if (engine.empty()) return entry;
  const std::string path = image_path(resolved);
  const std::string image = path.empty() ? resolved.text("container.image") : path;
  if (!path.empty()) entry.host_paths.push_back(path);
  const LateText::Values names = known_names(folder, venue_of(resolved, context.env));
  std::vector<Mount> all = case_mounts(resolved, names);
  for (auto& own : own_mounts(resolved, folder, context)) {
    if (std::none_of(all.begin(), all.end(), [&](const Mount& mount) { return mount.text() == own.text(); }))
      all.push_back(std::move(own));
  }
  Strings mounts;
  for (const auto& mount : all) {
    mounts.push_back(mount.text());
    if (mount.source.starts_with('/')) entry.host_paths.push_back(mount.source);
  }
  std::string workdir;
  for (const auto& late : resolved.late_texts("container.workdir")) workdir = late.filled(names).str();

  Strings& words = engine == "apptainer" ? entry.prefix : entry.srun_options;
  if (engine == "apptainer") {
    words = {"apptainer", "exec", "--no-eval"};
    if (needs_nvidia_driver(resolved)) words.emplace_back("--nv");
    for (const auto& mount : mounts) words.push_back("--bind=" + mount);
    if (!workdir.empty()) words.push_back("--pwd=" + workdir);
  } else if (engine == "pyxis") {
    // The image's variables beat those of the job unless these are named.
    Strings passed;
    for (const auto& variable : variables) passed.push_back(variable.first);
    passed.insert(passed.end(), passed_by_name.begin(), passed_by_name.end());
    words = {"--container-image=" + image, "--container-mounts=" + join(mounts, ","),
             "--container-env=" + join(passed, ",")};
    if (!workdir.empty()) words.push_back("--container-workdir=" + workdir);
  } else {
    words = {"--environment=" + edf_path(folder)};
    entry.edf = edf_text(resolved, image, mounts, workdir, variables);
  }
  for (auto& word : resolved.texts("container.args")) words.push_back(std::move(word));
  if (engine == "apptainer") words.push_back(image);
  return entry;
}

void check_container(const Case& resolved, const RunFolder& folder, const LaunchContext& context, Errors& errors) {
  const Settings& settings = resolved.settings;
  const std::string image = resolved.text("container.image");
  if (!image.empty() && settings.find("container.engine") == nullptr) {
    errors.push_back({"the job names a container image, but nothing names an engine",
                      "set container.engine to pyxis, edf or apptainer, or to none to run without the image",
                      settings.origin("container.image")});
  }
  const std::string engine = container_engine(resolved);
  if (engine.empty()) return;
  const Venue venue = venue_of(resolved, context.env);
  const std::string launcher = launcher_of(resolved, venue);
  const std::string origin = settings.origin("container.engine");
  if (engine != "apptainer" && venue == Venue::here) {
    errors.push_back({fmt::format("the container engine {} is part of Slurm, and this site has no scheduler", engine),
                      "choose a site with --site, or use --set container.engine=apptainer or none", origin});
  } else if (engine != "apptainer" && (launcher == "mpirun" || launcher == "horovodrun")) {
    errors.push_back({fmt::format("{} cannot start ranks in a container of {}", launcher, engine),
                      R"(under [launch] write launcher = "srun" and mpi = "pmix")", origin});
  }
  if (has_control_character(image) || image.starts_with('-')) {
    errors.push_back({fmt::format("'{}' is not an image", excerpt(image, 200)),
                      "give a path or a registry's name for it", settings.origin("container.image")});
  }
  check_mounts(resolved, folder, context, errors);
}

}  // namespace shunter
