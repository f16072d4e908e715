#pragma once

#include "job/layers.hpp"
#include "job/names.hpp"

namespace shunter {

/// Compiled patterns by their source, for the cases of a matrix to share.
using PatternCache = std::map<std::string, Pattern, std::less<>>;

/// Builds the typed Case from one point of the matrix. Problems go to `errors`.
class CaseBuilder {
 public:
  CaseBuilder(const LayeredCase& layered, const Source& job, const ResolveContext& context,
              const SourceFolders& folders, Errors& errors)
      : layered_(layered),
        job_(job),
        context_(context),
        errors_(errors),
        names_(layered.settings, context, folders, errors) {}

  /// All but the criteria. A skipped case gets only its name and settings.
  Case build(bool is_skipped);

  /// The settings may have gained defaults for metrics since build().
  void add_criteria(Case& resolved, PatternCache& cache);

 private:
  void keep(Case& resolved, const std::string& key);
  void reject(std::string_view key, Error error);
  [[nodiscard]] bool is_missing(const std::string& key) const;
  Strings texts(const std::string& key);
  std::string text(const std::string& key) { return join(texts(key), ""); }

  void build_resources(Case& resolved);
  void build_command(Case& resolved);
  void build_megatron_command(Case& resolved);
  void build_environment(Case& resolved);
  static void hide_secrets(Case& resolved);
  void build_binding(Case& resolved);
  void build_setup(Case& resolved);

  std::vector<Pattern> patterns(const std::string& key, PatternCache& cache);
  void build_metric(Case& resolved, const std::string& name, PatternCache& cache);
  std::string choose_reference(Case& resolved, const std::string& metric, const std::string& key);

  const LayeredCase& layered_;
  const Source& job_;
  const ResolveContext& context_;
  Errors& errors_;
  Names names_;
};

}  // namespace shunter
