#include <algorithm>

#include "stack/derive_plan.hpp"

namespace shunter {
namespace {

/// Whether the text has this version, not as a part of a longer one.
bool mentions(std::string_view text, const std::string& version) {
  for (auto at = text.find(version); at != std::string_view::npos; at = text.find(version, at + 1)) {
    const std::string_view after = text.substr(at + version.size());
    const std::string_view next = after.substr(after.starts_with('.') ? 1 : 0, 1);
    if ((at == 0 || (!is_digit(text[at - 1]) && text[at - 1] != '.')) && !all_digits(next)) return true;
  }
  return false;
}

void review_lines(const DeriveModels& models, const EasyconfigDraft& draft, Derivation& notes) {
  const Easyconfig& layout = *models.layout;
  const Easyconfig& config = draft.config();
  Strings stale;
  const auto note_change = [&](const std::string& old, const std::string& now) {
    const auto is_current = [&](const StackDependency& each) { return each.version == old; };
    if (old != now && old.size() > 2 && old != config.version &&
        std::none_of(config.dependencies.begin(), config.dependencies.end(), is_current))
      stale.push_back(old);
  };
  note_change(layout.version, config.version);
  note_change(layout.dependency(models.target.name)->version, models.target.version);
  note_change(models.tree.cuda_version(layout), models.tree.cuda_version(models.target));
  int number = 0;
  for (const auto line : split(draft.text(), '\n')) {
    ++number;
    const std::string comment = lower(line.substr(std::min(line.find('#'), line.size())));
    const auto signs = words("bug workaround work-around fix hack broken fail temporar");
    const auto old = std::find_if(stale.begin(), stale.end(), [&](const auto& each) { return mentions(line, each); });
    if (std::any_of(signs.begin(), signs.end(), [&](std::string_view sign) { return contains(comment, sign); })) {
      notes.to_review.push_back(fmt::format("line {} may be an old workaround: {}", number, excerpt(trim(line), 110)));
    } else if (old != stale.end() && !contains(line, ".patch")) {
      notes.to_review.push_back(fmt::format("line {} still says {}: {}", number, *old, excerpt(trim(line), 70)));
    }
  }
}

void review_patches(const DeriveModels& models, const EasyconfigDraft& draft, Derivation& notes) {
  Strings seen = patches_of(draft);
  for (const auto& patch : seen)
    notes.to_review.push_back(fmt::format("the patch {} is kept; is it needed here?", patch));
  for (const Easyconfig* each : models.addons) {
    if (each != models.layout &&
        (each->version != draft.config().version || each->toolchain != models.target.toolchain))
      continue;
    for (const auto& patch : patches_of(open_draft(models.tree, *each))) {
      if (is_among(patch, seen)) continue;
      seen.push_back(patch);
      notes.to_review.push_back(fmt::format("the patch {} of {} is left out", patch, each->file_name()));
    }
  }
}

}  // namespace

void review_draft(const DeriveModels& models, const EasyconfigDraft& draft, const EasyconfigDraft& donor,
                  Derivation& notes) {
  const Easyconfig& target = models.target;
  const Easyconfig& config = draft.config();
  if (std::none_of(models.addons.begin(), models.addons.end(), [&](const Easyconfig* each) {
        return each->version == config.version && models.is_for_base(*each) &&
               each->dependency(target.name)->version == target.version;
      })) {
    notes.to_review.push_back(fmt::format("no file shows that {} {} works with {} {}", config.name, config.version,
                                          target.name, target.version));
  }
  if (models.tree.cuda_version(*models.layout).empty() && !models.tree.cuda_version(config).empty())
    notes.to_review.emplace_back("the layout is that of a build without CUDA; GPU support may need a switch");
  if (!contains(draft.text(), "checksums") && !source_facts(draft).empty())
    notes.to_review.emplace_back("it has no checksums, as its source has none; eb --inject-checksums adds them");
  for (const auto* name : {"source_deps", "hiddendependencies", "hidden_deps"}) {
    if (const auto list = draft.variable(name); list && py_truth(*list) != false)
      notes.to_review.push_back(fmt::format("{} is not updated; do its versions fit this build?", name));
  }
  review_patches(models, draft, notes);
  review_lines(models, draft, notes);

  Strings names = draft.parameters();
  for (auto& name : donor.parameters()) {
    if (draft.writers(name).empty()) names.push_back(std::move(name));
  }
  std::erase_if(names, [&](const std::string& name) {
    const auto spelled = [&](const EasyconfigDraft& each) {
      return py_spelling(each.variable(name).value_or(PyValue{}));
    };
    return name.starts_with("local_") || name.starts_with('_') || name.ends_with("dependencies") ||
           is_among(name, {"toolchain", "versionsuffix", "description"}) || spelled(draft) == spelled(donor);
  });
  if (!names.empty())
    notes.to_review.push_back(fmt::format("{} differs in {}", donor.config().file_name(), join(names, ", ")));
}

}  // namespace shunter
