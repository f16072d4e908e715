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
  std::string image_path{};
  bool knows_secrets = true;  ///< their values, which only the shunter that started the run does
};

/// Of the secrets it writes the names alone.
Expected<void> store_case(const RunFolder& folder, const StoredCase& stored);

/// A variable of the same name may hold another value by now, so the secrets are left without one.
Expected<StoredCase> load_case(const RunFolder& folder);

}  // namespace shunter
