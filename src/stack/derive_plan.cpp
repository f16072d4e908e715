#include "stack/derive_plan.hpp"

#include <algorithm>
#include <tuple>

#include "stack/gaps.hpp"

namespace shunter {
namespace {

using Builds = std::vector<const Easyconfig*>;

/// Half years.
int age_of(const EasyconfigTree& tree, const Toolchain& toolchain) {
  const std::string generation = generation_of(tree, toolchain);
  return 2 * parse_int(generation.substr(0, 4)).value_or(0) + (generation.ends_with('b') ? 1 : 0);
}

/// Orders versions: the wanted one, then older ones from the newest down, then newer ones from the oldest up.
struct VersionDistance {
  std::string_view version;
  std::string_view wanted;

  [[nodiscard]] int side() const {
    return version == wanted ? 0 : std::is_lt(compare_versions(version, wanted)) ? 1 : 2;
  }
  bool operator<(const VersionDistance& other) const {
    if (side() != other.side()) return side() < other.side();
    const auto order = compare_versions(version, other.version);
    return side() == 1 ? std::is_gt(order) : std::is_lt(order);
  }
};

template <class Rank>
const Easyconfig* best_of(const Builds& all, const Rank& rank) {
  std::vector<decltype(rank(*all.front()))> ranks;
  std::transform(all.begin(), all.end(), std::back_inserter(ranks),
                 [&](const Easyconfig* each) { return rank(*each); });
  return all[static_cast<std::size_t>(std::min_element(ranks.begin(), ranks.end()) - ranks.begin())];
}

bool names_in_suffix(const Easyconfig& file, const std::string& name) {
  return contains(file.suffix, fmt::format("-{}-", name));
}

/// Whether a dependency that only the file of the wanted version has came with that version, not with its framework.
bool comes_with_version(const DeriveModels& models, const StackDependency& dependency) {
  const Easyconfig& donor = *models.of_version;
  if (models.is_for_base(donor)) return true;
  bool has_framework = false;
  for (const auto& each : donor.dependencies) {
    if (!names_in_suffix(donor, each.name) || models.layout->dependency(each.name) != nullptr ||
        models.target.dependency(each.name) != nullptr)
      continue;
    has_framework = true;
    const Builds loaded = dependency.file != nullptr ? models.tree.loaded_by(*dependency.file) : Builds{};
    if (each.name == dependency.name || std::count(loaded.begin(), loaded.end(), each.file) > 0) return false;
  }
  const bool had_before = std::any_of(models.addons.begin(), models.addons.end(), [&](const Easyconfig* each) {
    return each->version != donor.version && !models.is_for_base(*each) && each->listed(dependency) != nullptr;
  });
  return !had_before && (has_framework || dependency.is_build_only);
}

/// The layout's dependencies, less and plus those that the wanted version and the target's CUDA call for.
std::vector<const StackDependency*> choose_packages(const DeriveModels& models, Derivation& notes) {
  const Easyconfig& layout = *models.layout;
  const Easyconfig& donor = *models.of_version;
  const StackDependency* cuda = models.target.dependency("CUDA");
  std::vector<const StackDependency*> chosen;
  for (const auto& each : layout.dependencies) {
    if (each.is_external || (each.name == "CUDA" && cuda == nullptr && models.target.name != "CUDA")) continue;
    // One that no other framework's file ever had goes with the base, whatever the version.
    const bool is_for_all = std::any_of(models.addons.begin(), models.addons.end(), [&](const Easyconfig* addon) {
      return !models.is_for_base(*addon) && addon->listed(each) != nullptr;
    });
    const bool is_dropped = each.name != models.target.name && each.name != "CUDA" && donor.listed(each) == nullptr &&
                            (each.is_build_only || is_for_all || models.is_for_base(donor));
    if (!is_dropped) chosen.push_back(&each);
    if (is_dropped)
      notes.to_review.push_back(
          fmt::format("{} was left out, as the file of {} does without", each.name, donor.version));
  }
  for (const auto& each : donor.dependencies) {
    if (layout.listed(each) != nullptr || each.is_external || each.name == "CUDA" || each.name == models.target.name)
      continue;
    if (comes_with_version(models, each)) {
      chosen.push_back(&each);
    } else if (!names_in_suffix(donor, each.name)) {
      notes.to_review.push_back(
          fmt::format("{} needs {}, which was left out as it may be for another base", donor.file_name(), each.name));
    }
  }
  const Easyconfig* old_base = layout.dependency(models.target.name)->file;
  if (cuda != nullptr && layout.dependency("CUDA") == nullptr &&
      (old_base == nullptr || old_base->dependency("CUDA") == nullptr))
    chosen.push_back(cuda);
  return chosen;
}

/// Picks builds that can all be loaded together with the target.
class BuildChooser {
 public:
  explicit BuildChooser(const DeriveModels& models)
      : models_(models), has_cuda_(!models.tree.cuda_version(models.target).empty()) {
    load(models.target);
  }

  Expected<WantedDependency> choose(const StackDependency& model, Derivation& notes) {
    const Easyconfig& target = models_.target;
    if (const auto same = loaded_.find(model.name); same != loaded_.end())
      return WantedDependency{&model, same->second, model.name == target.name ? "" : "loaded with the base"};
    std::string clash;
    for (const auto& candidate : candidates(model)) {
      const std::string problem = conflict(*candidate.file, model.is_build_only);
      if (clash.empty()) clash = problem;
      if (!problem.empty()) continue;
      if (!model.is_build_only) load(*candidate.file);
      if (candidate.because.empty() && candidate.file->version != model.version) {
        notes.to_review.push_back(fmt::format("{} {} is the newest that fits {}; the older file has {}", model.name,
                                              candidate.file->version, target.toolchain.label(), model.version));
      }
      return candidate;
    }
    return fail(clash.empty() ? fmt::format("{} has no easyconfig for {}", model.name, target.toolchain.label())
                              : fmt::format("no {} fits: {}", model.name, clash));
  }

 private:
  void load(const Easyconfig& build) {
    for (const Easyconfig* each : models_.tree.loaded_by(build)) loaded_.emplace(each->name, each);
  }

  [[nodiscard]] std::string conflict(const Easyconfig& build, bool is_build_only) const {
    for (const Easyconfig* each : models_.tree.loaded_by(build)) {
      const auto same = loaded_.find(each->name);
      if (same != loaded_.end() && same->second != each && (!is_build_only || !each->toolchain.is_system()))
        return fmt::format("{} loads {}, not {}", build.file_name(), each->file_name(), same->second->file_name());
      if (!has_cuda_ && same == loaded_.end() && each->is_cuda())
        return fmt::format("{} needs CUDA", build.file_name());
    }
    return "";
  }

  /// Best first.
  [[nodiscard]] std::vector<WantedDependency> candidates(const StackDependency& model) const {
    const Easyconfig& target = models_.target;
    std::vector<WantedDependency> found;
    const auto add_from = [&](const Easyconfig& file, const char* because) {
      const StackDependency* same = file.dependency(model.name);
      if (same != nullptr && same->file != nullptr && !same->file->fault)
        found.push_back({&model, same->file, because});
    };
    if (!model.is_build_only) add_from(target, "as the base is built with");
    for (const Builds& files : {Builds{models_.of_version, models_.layout}, models_.addons}) {
      for (const Easyconfig* each : files) {
        if (each->toolchain == target.toolchain) add_from(*each, "as in its other files for this toolchain");
      }
    }
    if (model.is_build_only) add_from(target, "as the base is built with");
    const auto& order = models_.tree.hierarchy(target.toolchain).order;
    Builds others = models_.tree.builds_of(model.name);
    std::erase_if(others, [&](const Easyconfig* each) {
      const bool is_usable = std::count(order.begin(), order.end(), each->toolchain) > 0 ||
                             (each->toolchain.is_system() && model.toolchain.is_system());
      return !is_usable || models_.tree.find(each->name, each->full_version()) != each;
    });
    const auto unlikeness = [&](const Easyconfig* each) {
      return std::pair(each->version != model.version, each->suffix.empty() != (model.suffix.empty() || !has_cuda_));
    };
    std::stable_sort(others.begin(), others.end(), [&](const Easyconfig* a, const Easyconfig* b) {
      if (unlikeness(a) != unlikeness(b)) return unlikeness(a) < unlikeness(b);
      return std::is_gt(compare_versions(a->version, b->version));
    });
    for (const Easyconfig* each : others) found.push_back({&model, each});
    return found;
  }

  const DeriveModels& models_;
  bool has_cuda_;
  std::map<std::string, const Easyconfig*> loaded_;
};

/// "-CUDA-11.3.1" and "-imkl" of "-CUDA-11.3.1-imkl"
Strings suffix_pieces(std::string_view suffix) {
  Strings pieces;
  for (std::size_t i = 0; i < suffix.size(); ++i) {
    if (i == 0 || (suffix[i] == '-' && i + 1 < suffix.size() && !is_digit(suffix[i + 1]))) pieces.emplace_back();
    pieces.back() += suffix[i];
  }
  return pieces;
}

Strings::iterator find_alike(Strings& pieces, const std::string& piece) {
  const auto head = [](const std::string& text) { return text.substr(0, text.find('-', 1)); };
  return std::find_if(pieces.begin(), pieces.end(), [&](const std::string& each) { return head(each) == head(piece); });
}

/// A suffix may shorten its base's name, as "-torch-1.2" and "-torch1.2" do for PyTorch.
std::string with_base_version(const std::string& piece, const StackDependency& old, const Easyconfig& target) {
  constexpr std::size_t shortest_name = 3;
  if (!piece.starts_with('-') || piece.size() <= old.version.size() || !piece.ends_with(old.version)) return piece;
  const std::string head = piece.substr(0, piece.size() - old.version.size());
  const std::string name = lower(head.substr(1, head.size() - (head.ends_with('-') ? 2 : 1)));
  return name.size() >= shortest_name && contains(lower(target.name), name) ? head + target.version : piece;
}

}  // namespace

DeriveModels choose_models(const EasyconfigTree& tree, const std::string& addon, const std::string& version,
                           const Easyconfig& target) {
  DeriveModels models{tree, target, tree.builds_of(addon)};
  std::erase_if(models.addons, [](const Easyconfig* each) { return !each->unknowns.empty(); });
  const int age = age_of(tree, target.toolchain);
  std::map<const Easyconfig*, std::tuple<bool, int, bool>> distances;
  for (const Easyconfig* each : models.addons) {
    distances[each] = {each->toolchain != target.toolchain, std::abs(age_of(tree, each->toolchain) - age),
                       each->toolchain.name != target.toolchain.name};
  }
  std::stable_sort(models.addons.begin(), models.addons.end(), [&](const Easyconfig* a, const Easyconfig* b) {
    return std::pair(distances[a], a->version != version) < std::pair(distances[b], b->version != version);
  });
  const bool has_cuda = !tree.cuda_version(target).empty();
  models.layout = best_of(models.addons, [&](const Easyconfig& each) {
    const StackDependency* base = each.dependency(target.name);
    const Easyconfig& beneath = base != nullptr && base->file != nullptr ? *base->file : each;
    return std::tuple(base == nullptr, tree.cuda_version(beneath).empty() == has_cuda,
                      (beneath.dependency("CUDA") == nullptr) != (target.dependency("CUDA") == nullptr),
                      each.version != version, distances[&each], VersionDistance{each.version, version},
                      VersionDistance{beneath.version, target.version});
  });
  // A patch may be for another base or toolchain, so a file that needs none is the safer source.
  models.of_version = best_of(models.addons, [&](const Easyconfig& each) {
    const bool fits = each.version == version;
    return std::tuple(!fits, &each != models.layout, !models.is_for_base(each),
                      fits ? patches_of(open_draft(tree, each)).size() : 0,
                      tree.cuda_version(each).empty() == has_cuda);
  });
  return models;
}

Expected<std::vector<WantedDependency>> plan_dependencies(const DeriveModels& models, Derivation& notes) {
  BuildChooser chooser(models);
  std::vector<WantedDependency> wanted;
  for (const StackDependency* model : choose_packages(models, notes)) {
    SHUNTER_TRY(auto chosen, chooser.choose(*model, notes));
    wanted.push_back(std::move(chosen));
  }
  return wanted;
}

std::string plan_suffix(const DeriveModels& models, const std::vector<WantedDependency>& wanted) {
  Strings pieces = suffix_pieces(models.layout->suffix);
  Strings of_old_base = suffix_pieces(models.layout->dependency(models.target.name)->suffix);
  Strings of_target = suffix_pieces(models.target.suffix);
  for (const auto& piece : of_old_base) {
    const auto own = std::find(pieces.begin(), pieces.end(), piece);
    const auto successor = find_alike(of_target, piece);
    if (own == pieces.end()) continue;
    if (successor != of_target.end()) *own = *successor;
    if (successor == of_target.end()) pieces.erase(own);
  }
  for (const auto& piece : of_target) {
    if (find_alike(pieces, piece) == pieces.end() && find_alike(of_old_base, piece) == of_old_base.end())
      pieces.insert(piece.starts_with("-CUDA-") ? pieces.begin() : pieces.end(), piece);
  }
  for (auto& piece : pieces)
    piece = with_base_version(piece, *models.layout->dependency(models.target.name), models.target);
  // The closing hyphen keeps 1.1 from matching 1.12.
  std::string suffix = join(pieces, "") + "-";
  for (const auto& each : wanted) {
    suffix = replace_all(suffix, fmt::format("-{}-{}-", each.model->name, each.model->version),
                         fmt::format("-{}-{}-", each.model->name, each.file->version));
  }
  const std::string cuda = models.tree.cuda_version(models.target);
  suffix = replace_all(suffix, fmt::format("-CUDA-{}-", models.tree.cuda_version(*models.layout)),
                       cuda.empty() ? "-" : fmt::format("-CUDA-{}-", cuda));
  return suffix.substr(0, suffix.size() - 1);
}

}  // namespace shunter
