#pragma once

#include "history/run_folder.hpp"
#include "judge/diagnosis.hpp"

namespace shunter {

/// A run folder's case.json: all that is needed to judge and record the run when its job file is gone.
struct StoredCase {
  Case resolved;  ///< read back, it has no command, variables or placement
  std::vector<SignatureFile> signatures{};
  Strings notes{};
  std::time_t created = 0;
};

/// Of the secrets it writes the names alone.
Expected<void> store_case(const RunFolder& folder, const StoredCase& stored);

/// Secrets get their values from `env`.
Expected<StoredCase> load_case(const RunFolder& folder, const Environment& env);

}  // namespace shunter
