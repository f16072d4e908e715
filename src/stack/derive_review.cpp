#include <algorithm>

#include "base/files.hpp"
#include "stack/derive_plan.hpp"

namespace shunter {
namespace {

/// Calls `visit(entry, options)` for each bundled package. `options` is unknown for one that has none.
template <class Visit>
void for_each_bundled(const EasyconfigDraft& draft, const Visit& visit) {
  for (const auto& parameter : bundle_parameters()) {
    const PyValue list = draft.variable(parameter).value_or(PyValue{});
    for (std::size_t i = 0; list.is_sequence() && i < list.size(); ++i) {
      if (list[i].is_sequence() && list[i].size() > 1) visit(list[i], list[i].size() > 2 ? list[i][2] : PyValue{});
    }
  }
}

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

const Strings& source_parameters() {
  static const Strings names{"source_urls", "sources", "data_sources", "patches", "checksums", "crates"};
  return names;
}

const Strings& bundle_parameters() {
  static const Strings names{"exts_list", "components"};
  return names;
}

bool is_source_option(std::string_view key) {
  return is_among(key, source_parameters()) || key == "source_tmpl" || key == "nosource" || key == "start_dir" ||
         key == "modulename" || key == "unpack_sources";
}

EasyconfigDraft open_draft(const EasyconfigTree& tree, const Easyconfig& file) {
  auto text = read_text_file(file.path, most_easyconfig_bytes);
  if (!text) throw PythonFault{text.error().message};
  return {std::move(*text), file.path, tree};
}

std::map<std::string, std::string> source_facts(const EasyconfigDraft& draft) {
  std::map<std::string, std::string> facts;
  for (const auto& name : source_parameters()) {
    if (const auto value = draft.variable(name)) facts[name] = draft.expand(py_spelling(*value));
  }
  for_each_bundled(draft, [&](const PyValue& entry, const PyValue& options) {
    std::string& fact = facts[draft.expand(entry[0].text)];
    fact += draft.expand(py_spelling(entry[1]));
    for (std::size_t i = 0; options.kind == PyValue::Kind::dict && i < options.size(); i += 2) {
      if (is_source_option(options[i].text)) fact += draft.expand(py_spelling(options[i + 1]));
    }
  });
  return facts;
}

Strings patches_of(const EasyconfigDraft& draft) {
  Strings names;
  const auto add = [&](const std::optional<PyValue>& list) {
    if (list && !list->is_known()) names.emplace_back(list->text);
    for (std::size_t i = 0; list && list->is_sequence() && i < list->size(); ++i) {
      const PyValue item = (*list)[i];
      const PyValue name = item.is_sequence() && item.size() > 0 ? item[0] : item.member("name").value_or(item);
      names.push_back(excerpt(draft.expand(name.text), 120));
    }
  };
  add(draft.variable("patches"));
  for_each_bundled(draft, [&](const PyValue&, const PyValue& options) { add(options.member("patches")); });
  return names;
}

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
  review_patches(models, draft, notes);
  review_lines(models, draft, notes);

  Strings names = draft.parameters();
  for (auto& name : donor.parameters()) {
    if (!is_among(name, names)) names.push_back(std::move(name));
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
