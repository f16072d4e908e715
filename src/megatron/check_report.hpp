#pragma once

#include "megatron/advice.hpp"

namespace shunter {

struct CheckProblem {
  std::string rule;
  bool is_warning = false;  ///< only an error would stop Megatron
  Strings flags{};          ///< options, variables or keys; those that the user gave come first
  std::string message{};
  std::string fix{};
};

/// A setting that Megatron overrides.
struct CheckCorrection {
  std::string dest;  ///< Megatron's name, or section.key for Megatron-Bridge
  Json before{};
  Json after{};
  std::string because{};
  bool is_given = false;  ///< the user asked for `before`
  std::string flag{};     ///< how the user spelled it, if not as `dest`
  std::string rule{};
  bool is_minor = false;  ///< a list that grew or a value that was dropped: not part of the JSON's `changed`
};

/// The answer for one configuration.
struct CheckReport {
  std::string version;  ///< whom the answer is for: "Megatron-LM d98e8a64dd"
  std::vector<CheckProblem> problems{};
  std::vector<CheckCorrection> corrections{};
  Json derived = Json::object();  ///< data_parallel_size and global_batch_size, where they are known
  Strings notes{};                ///< what was assumed or waived
  const GpuModel* gpu = nullptr;
  std::optional<MemoryEstimate> memory{};
  std::optional<std::vector<SuggestedLayout>> suggestions{};  ///< only if they were asked for

  [[nodiscard]] bool is_rejected() const {
    for (const auto& problem : problems) {
      if (!problem.is_warning) return true;
    }
    return false;
  }
};

inline void add_doubts(const Strings& doubts, CheckReport& report) {
  for (const auto& doubt : doubts) report.problems.push_back({"rules.near-miss", true, {}, doubt, "correct the rule"});
}

}  // namespace shunter
