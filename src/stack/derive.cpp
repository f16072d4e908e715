#include "stack/derive.hpp"

#include <algorithm>
#include <set>

#include "stack/derive_plan.hpp"
#include "stack/gaps.hpp"

namespace shunter {
namespace {

using Kind = PyNode::Kind;
using Wanted = std::vector<WantedDependency>;

Strings list_names(bool is_build_only) {
  return is_build_only ? Strings{"builddependencies", "build_deps"} : Strings{"dependencies", "deps"};
}

std::string toolchain_source(const Toolchain& toolchain, std::string_view form) {
  if (toolchain.is_system()) return "SYSTEM";
  return fmt::format(fmt::runtime(form), python_literal(toolchain.name), python_literal(toolchain.version));
}

/// Turns the layout's text into the wanted file.
class Rewriter {
 public:
  Rewriter(const DeriveModels& models, Derivation& notes)
      : models_(models),
        notes_(notes),
        original_(open_draft(models.tree, *models.layout)),
        donor_(open_draft(models.tree, *models.of_version)),
        draft_(open_draft(models.tree, *models.layout)) {}

  Expected<void> run(const Strings& taken) {
    const Easyconfig& target = models_.target;
    SHUNTER_TRY(const Wanted wanted, plan_dependencies(models_, notes_));
    if (models_.of_version != models_.layout) take_version(models_, original_, donor_, draft_);
    set_toolchain();
    set_packages(wanted);
    // A variable may serve two dependencies, which then need a literal each.
    for (const bool follow : {true, false}) {
      for (const auto& each : wanted) set_version(each, follow);
    }
    SHUNTER_TRY(const std::string suffix, free_suffix(plan_suffix(models_, wanted), taken));
    set_suffix(suffix);
    for (const auto& each : wanted) set_suffix_and_toolchain(each);
    if (models_.tree.cuda_version(target).empty()) SHUNTER_CHECK(check_needs_no_gpu(models_, original_, draft_));
    SHUNTER_CHECK(verify(wanted, suffix));
    describe_changes(wanted);
    review_draft(models_, draft_, donor_, notes_);
    notes_.file_name = draft_.config().proper_file_name();
    notes_.text = draft_.text();
    return {};
  }

 private:
  void set_toolchain() {
    const Toolchain& wanted = models_.target.toolchain;
    if (draft_.config().toolchain == wanted) return;
    for (const auto& [key, value] : {std::pair{"name", wanted.name}, std::pair{"version", wanted.version}}) {
      const PyNode* pair = pair_in(draft_.writers("toolchain").back()->last, key);
      if (pair != nullptr && !wanted.is_system()) draft_.set_text(*pair->last, value, true);
    }
    if (draft_.config().toolchain != wanted)
      draft_.set("toolchain", toolchain_source(wanted, "{{'name': {}, 'version': {}}}"));
  }

  [[nodiscard]] const PyNode& entry(const StackDependency& model) const {
    if (const PyNode* found = draft_.entry(list_names(model.is_build_only), model.name)) return *found;
    throw PythonFault{fmt::format("its dependency on {} is not written as a plain tuple", model.name)};
  }

  void set_packages(const Wanted& wanted) {
    for (const auto& old : models_.layout->dependencies) {
      const auto is_it = [&](const WantedDependency& each) { return each.model == &old; };
      if (old.is_external || std::any_of(wanted.begin(), wanted.end(), is_it)) continue;
      draft_.remove_item(entry(old));
      notes_.changes.push_back(fmt::format("{} {}: removed", old.name, old.version));
    }
    for (const auto& each : wanted) {
      if (draft_.config().listed(*each.model) != nullptr) continue;
      const Strings names = list_names(each.model->is_build_only);
      const std::string& name = draft_.writers(names[1]).empty() ? names[0] : names[1];
      if (draft_.writers(name).empty()) draft_.set(name, "[]");
      const PyNode& list = *draft_.writers(name).front()->last;
      if (list.kind != Kind::list) throw PythonFault{fmt::format("{} cannot be added to {}", each.model->name, name)};
      draft_.append_item(list,
                         fmt::format("({}, {})", python_literal(each.file->name), python_literal(each.file->version)));
    }
  }

  [[nodiscard]] const StackDependency& current(const WantedDependency& wanted) const {
    if (const StackDependency* found = draft_.config().listed(*wanted.model)) return *found;
    throw PythonFault{fmt::format("its dependency on {} was lost", wanted.model->name)};
  }

  /// As dependents write it, with any prefix.
  static std::string version_of(const Easyconfig& file) { return file.prefix + file.version; }

  void set_version(const WantedDependency& wanted, bool follow) {
    if (current(wanted).version == version_of(*wanted.file)) return;
    const PyNode& node = *entry(*wanted.model).child(1);
    if (node.source == "version" || contains(node.source, "%(version")) {
      notes_.to_review.push_back(
          fmt::format("the older file ties the version of {} to its own; here they differ", wanted.model->name));
    }
    draft_.set_text(node, version_of(*wanted.file), follow);
  }

  /// With templates for the versions that have one, if they give the same text.
  [[nodiscard]] std::string templated(std::string suffix) const {
    for (const auto* form : {"-CUDA-%(cudaver)s", "-Python-%(pyver)s"}) {
      std::string shorter = replace_all(suffix + "-", draft_.expand(form) + "-", fmt::format("{}-", form));
      shorter.pop_back();
      suffix = std::move(shorter);
    }
    return suffix;
  }

  /// If the name is that of the add-on for another build of the base, the base's version tells them apart.
  [[nodiscard]] Expected<std::string> free_suffix(const std::string& suffix, const Strings& taken) const {
    const Easyconfig& target = models_.target;
    Easyconfig named = draft_.config();
    const std::string mark = fmt::format("-{}-{}", target.name, target.version);
    for (const auto& attempt : {suffix, contains(suffix, mark) ? suffix + target.suffix : suffix + mark}) {
      named.suffix = attempt;
      const Easyconfig* existing = models_.tree.find(named.name, named.module_version());
      if (existing == nullptr && !is_among(named.proper_file_name(), taken)) return attempt;
      const StackDependency* base = existing != nullptr ? existing->dependency(target.name) : nullptr;
      if (existing != nullptr &&
          (existing->fault || (base != nullptr && (base->file == &target || base->file == nullptr))))
        break;
    }
    return fail(fmt::format("{} exists already", named.proper_file_name()));
  }

  void set_suffix(const std::string& suffix) {
    if (draft_.config().suffix == suffix) return;
    const bool has_alias = !draft_.writers("version_suffix").empty();
    draft_.set(has_alias ? "version_suffix" : "versionsuffix", python_literal(templated(suffix)));
  }

  void set_suffix_and_toolchain(const WantedDependency& wanted) {
    const Easyconfig& file = *wanted.file;
    const auto set_part = [&](int index, const std::string& source) {
      if (index == 3 && entry(*wanted.model).child(2) == nullptr) draft_.append_item(entry(*wanted.model), "''");
      const PyNode& tuple = entry(*wanted.model);
      if (tuple.child(index) == nullptr) return draft_.append_item(tuple, source);
      if (source == "''" && tuple.child(index) == tuple.last) return draft_.remove_item(*tuple.last);
      draft_.replace(tuple.child(index)->source, source);
    };
    if (current(wanted).suffix != file.suffix) set_part(2, python_literal(templated(file.suffix)));
    if (current(wanted).file != &file) set_part(3, toolchain_source(file.toolchain, "({}, {})"));
  }

  /// Reads the finished text as any other file, and holds it against the plan.
  [[nodiscard]] Expected<void> verify(const Wanted& wanted, const std::string& suffix) const {
    const Easyconfig& config = draft_.config();
    if (const Strings problems = problems_of(models_.tree, config); !problems.empty())
      return fail("after the changes to " + problems.front());
    bool as_planned = config.version == models_.of_version->version && config.suffix == suffix &&
                      config.toolchain == models_.target.toolchain;
    for (const auto& each : wanted) as_planned = as_planned && current(each).file == each.file;
    if (!as_planned) return fail(models_.layout->file_name() + " is written in a way that cannot be edited");
    if (contains(config.proper_file_name(), "/")) return fail("its name would hold a slash");
    const auto facts = source_facts(draft_);
    for (const auto& [name, fact] : source_facts(donor_)) {
      if (const auto own = facts.find(name); own != facts.end() && own->second == fact) continue;
      return fail(fmt::format("'{}' would differ from that of {}, so no checksum is known", name,
                              models_.of_version->file_name()));
    }
    return check_resolves(config);
  }

  /// All the way down, as eb --robot needs.
  [[nodiscard]] Expected<void> check_resolves(const Easyconfig& config) const {
    std::vector<const Easyconfig*> open{&config};
    std::set<const Easyconfig*> seen{nullptr};
    while (!open.empty()) {
      const Easyconfig& file = *open.back();
      open.pop_back();
      if (file.fault) return fail(fmt::format("{}: {}", file.fault->place, file.fault->message));
      if (const Strings problems = problems_of(models_.tree, file); !problems.empty()) return fail(problems.front());
      const Easyconfig* toolchain = models_.tree.find(file.toolchain);
      if (toolchain == nullptr && !file.toolchain.is_system()) {
        std::string problem = fmt::format("the toolchain {} has no easyconfig", file.toolchain.label());
        // The base's own is as good as the base: whoever built that has it, perhaps in a tree that was not given.
        if (file.toolchain != models_.target.toolchain) return fail(std::move(problem));
        if (&file == &config) notes_.to_review.push_back(problem + " in these trees");
      }
      if (seen.insert(toolchain).second) open.push_back(toolchain);
      for (const auto& each : file.dependencies) {
        if (seen.insert(each.file).second) open.push_back(each.file);
      }
    }
    return {};
  }

  void describe_changes(const Wanted& wanted) {
    const Easyconfig& old = *models_.layout;
    const Easyconfig& now = draft_.config();
    Strings changes;
    const auto note = [&](const std::string& what, const std::string& from, const std::string& to,
                          std::string_view why) {
      if (from == to) return;
      changes.push_back(fmt::format("{}: {} -> {}{}", what, from.empty() ? "none" : from, to.empty() ? "none" : to,
                                    why.empty() ? "" : fmt::format(" ({})", why)));
    };
    note("version", old.version, now.version, "");
    note("toolchain", old.toolchain.label(), now.toolchain.label(), "");
    note("suffix", old.suffix, now.suffix, "");
    for (const auto& each : wanted) {
      const StackDependency* before = old.listed(*each.model);
      note(each.file->name, before != nullptr ? before->version + before->suffix : "",
           version_of(*each.file) + each.file->suffix, each.because);
    }
    auto before = source_facts(original_);
    Strings taken;
    for (const auto& [name, fact] : source_facts(draft_)) {
      if (before[name] != fact) taken.push_back(name);
      before.erase(name);
    }
    if (!taken.empty())
      notes_.changes.push_back(fmt::format("as in the file of {}: {}", now.version, join(taken, ", ")));
    for (const auto& [name, fact] : before) notes_.changes.push_back(name + ": removed");
    notes_.changes.insert(notes_.changes.begin(), changes.begin(), changes.end());
  }

  const DeriveModels& models_;
  Derivation& notes_;
  const EasyconfigDraft original_;
  const EasyconfigDraft donor_;
  EasyconfigDraft draft_;
};

}  // namespace

Expected<void> check_derivable(const EasyconfigTree& tree, const std::string& addon, const std::string& version,
                               const std::string& base) {
  std::set<std::string> versions;
  bool has_layout = false;
  for (const Easyconfig* each : tree.builds_of(addon)) {
    if (!each->unknowns.empty()) continue;
    versions.insert(each->version);
    has_layout = has_layout || each->dependency(base) != nullptr;
  }
  if (!has_layout) {
    return fail(fmt::format("no readable file of {} depends on {}, so its switches are not known", addon, base),
                "write the first one yourself, and name its folder with --tree");
  }
  if (versions.contains(version)) return {};
  return fail(fmt::format("no file of {} has version {}, so its checksums are not known", addon, excerpt(version, 40)),
              fmt::format("write one with eb --inject-checksums, or choose from {}",
                          join({versions.begin(), versions.end()}, ", ")));
}

Derivation derive_easyconfig(const EasyconfigTree& tree, const std::string& addon, const std::string& version,
                             const Easyconfig& target, const Strings& taken) {
  Derivation result{target.file_name()};
  if (const Strings problems = problems_of(tree, target); !problems.empty())
    return {result.base_file, problems.front()};
  if (tree.find(target.name, target.module_version()) != &target)
    return {result.base_file, "EasyBuild would not find it: it looks for " + target.proper_file_name()};
  try {
    const DeriveModels models = choose_models(tree, addon, version, target);
    result.layout_from = models.layout->file_name();
    result.version_from = models.of_version->file_name();
    if (const auto done = Rewriter(models, result).run(taken); !done) return {result.base_file, done.error().message};
  } catch (const PythonFault& fault) {
    return {result.base_file, fmt::format("cannot edit {}: {}", result.layout_from, fault.message)};
  }
  return result;
}

}  // namespace shunter
