#include "stack/derive_plan.hpp"

// Keeping a file's switches apart from its sources, where the two come from different files.
namespace shunter {
namespace {

using Kind = PyNode::Kind;

/// A bundled package's build options are switches too.
void restore_options(const std::string& package, const PyNode& old, const PyNode& theirs, EasyconfigDraft& draft) {
  const auto entry = [&]() -> const PyNode& {
    if (const PyNode* found = draft.entry(bundle_parameters(), package)) return *found;
    throw PythonFault{fmt::format("the entry of {} was lost", package)};
  };
  for (const PyNode* dict : {theirs.child(2), old.child(2)}) {
    if (dict == nullptr || dict->kind != Kind::dict) continue;
    for (const PyNode& pair : *dict) {
      const std::string_view key = literal_text(*pair.first);
      if (pair.kind != Kind::pair || is_source_option(key)) continue;
      const PyNode* wanted = pair_in(old.child(2), key);
      const PyNode* taken = pair_in(theirs.child(2), key);
      if (wanted != nullptr && taken != nullptr && wanted->source == taken->source) continue;
      if (entry().child(2) == nullptr) draft.append_item(entry(), "{}");
      const PyNode* options = entry().child(2);
      if (options == nullptr || options->kind != Kind::dict)
        throw PythonFault{fmt::format("the options of {} are not written as a plain dict", package)};
      const PyNode* present = pair_in(options, key);
      if (present == nullptr && wanted != nullptr) draft.append_item(*options, wanted->source);
      if (present != nullptr && wanted != nullptr) draft.replace(present->source, wanted->source);
      if (present != nullptr && wanted == nullptr) draft.remove_item(*present);
    }
  }
}

std::size_t gpu_mentions(const EasyconfigDraft& draft, const std::string& parameter) {
  const std::string value = lower(py_spelling(draft.variable(parameter).value_or(PyValue{})));
  std::size_t letters = 0;
  for (const auto* word : {"cuda", "nccl", "gpu"}) letters += value.size() - replace_all(value, word, "").size();
  return letters;
}

}  // namespace

void take_version(const DeriveModels& models, const EasyconfigDraft& original, const EasyconfigDraft& donor,
                  EasyconfigDraft& draft) {
  const bool switches_fit =
      models.is_for_base(*models.of_version) &&
      models.tree.cuda_version(*models.of_version).empty() == models.tree.cuda_version(models.target).empty();
  for (const auto& names :
       {Strings{"version", "easyblock", "github_account"}, source_parameters(), bundle_parameters()}) {
    for (const auto& name : names) draft.take(name, donor);
  }
  if (switches_fit) {
    for (const auto* name : {"exts_default_options", "exts_default_opts"}) draft.take(name, donor);
    return;
  }
  const auto old = original.entries(bundle_parameters());
  const auto theirs = donor.entries(bundle_parameters());
  for (const auto& [name, fact] : source_facts(donor)) {
    if (old.contains(name) && theirs.contains(name)) restore_options(name, *old.at(name), *theirs.at(name), draft);
  }
  // The donor's variables came along with its lists; only those that decide a download are wanted.
  const auto facts = source_facts(draft);
  for (const auto& name : original.parameters()) {
    if (!name.starts_with("local_") && !name.starts_with('_')) continue;
    const std::string before = draft.text();
    draft.take(name, original);
    if (draft.text() != before && source_facts(draft) != facts) draft.replace(draft.text(), before);
  }
}

Expected<void> check_needs_no_gpu(const DeriveModels& models, const EasyconfigDraft& original,
                                  const EasyconfigDraft& draft) {
  const bool layout_has_cuda = !models.tree.cuda_version(*models.layout).empty();
  if (!layout_has_cuda && models.tree.cuda_version(*models.of_version).empty()) return {};
  for (const auto& name : draft.parameters()) {
    const bool holds_switches =
        name.ends_with("opts") || name.ends_with("cmd") || name.starts_with("exts_") || name == "components";
    // A file without CUDA may well say USE_CUDA=0.
    if (!holds_switches || gpu_mentions(draft, name) <= (layout_has_cuda ? 0 : gpu_mentions(original, name))) continue;
    return fail(fmt::format("this build has no CUDA, and {} of {} is for a GPU", name,
                            (layout_has_cuda ? models.layout : models.of_version)->file_name()));
  }
  return {};
}

}  // namespace shunter
