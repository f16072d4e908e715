#include "base/files.hpp"
#include "stack/derive_plan.hpp"

// What a file downloads.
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

}  // namespace shunter
