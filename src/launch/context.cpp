#include "launch/context.hpp"

#include <algorithm>

namespace shunter {
namespace {

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

}  // namespace

Venue venue_of(const Case& resolved, const Environment& env) {
  const bool has_slurm = resolved.settings.text("scheduler") == "slurm";
  if (!env.has_text("SLURM_JOB_ID")) return has_slurm ? Venue::batch : Venue::here;
  const bool needs_slurm =
      (resolved.launcher == "srun" || resolved.nodes > 1) && !resolved.settings.is_given("scheduler");
  return has_slurm || needs_slurm ? Venue::allocation : Venue::here;
}

LateText::Values known_names(const RunFolder& folder, Venue venue) {
  LateText::Values names{{"run_dir", folder.path()}};
  if (venue == Venue::here) names["job_id"] = base_name(folder.path());
  return names;
}

bool has_script(const Case& resolved) { return resolved.settings.find("script") != nullptr; }

std::string launcher_of(const Case& resolved, Venue venue) {
  if (has_script(resolved)) return "none";
  return venue != Venue::here && resolved.launcher == "local" ? "srun" : resolved.launcher;
}

std::string input_path(const Case& resolved, std::string_view key) {
  const std::string path = resolved.text(key);
  return path.empty() || path.starts_with('/') ? path : absolute_path(path);
}

bool awaits_setup(const Case& resolved, std::string_view path) {
  return std::any_of(resolved.setup.begin(), resolved.setup.end(),
                     [&](const SetupStep& step) { return contains(path, step.output) && !path_exists(step.output); });
}

bool has_control_character(std::string_view text) { return std::any_of(text.begin(), text.end(), is_control); }

std::string script_word(std::string_view word) {
  if (!has_control_character(word)) return shell_quote(word);
  std::string text = "$'";
  for (const char c : word) {
    if (c == '\\' || c == '\'') text += '\\';
    text += c == '\n' ? "\\n" : is_control(c) ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return text + "'";
}

std::string script_line(const Strings& words) {
  Strings quoted;
  quoted.reserve(words.size());
  for (const auto& word : words) quoted.push_back(script_word(word));
  return join(quoted, " ");
}

}  // namespace shunter
