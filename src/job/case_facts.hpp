#pragma once

#include "job/names.hpp"
#include "rules/facts.hpp"

namespace shunter {

/// The keys of a job where there is no job: all are nil.
class NoJobFacts : public Facts {
 public:
  Fact find(std::string_view key) override;
  Strings names_in(std::string_view table) override;
};

/// A case's settings as conditions see them, with names replaced. One whose names cannot be replaced is unknown.
/// The settings must not change while it lives.
class CaseFacts : public NoJobFacts {
 public:
  CaseFacts(const Settings& settings, const ResolveContext& context, const SourceFolders& folders)
      : settings_(settings), names_(settings, context, folders, errors_) {}

  Fact find(std::string_view key) override;

  [[nodiscard]] Names& names() { return names_; }

  /// Why the unknown settings are unknown.
  [[nodiscard]] const Errors& errors() const { return errors_; }

 private:
  const Settings& settings_;
  Errors errors_;
  Names names_;
  Json value_;
};

}  // namespace shunter
