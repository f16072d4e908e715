#pragma once

#include "judge/pattern.hpp"
#include "judge/result.hpp"

namespace shunter {

/// A kind of failure, and the lines by which a log shows it.
struct Signature {
  enum class Role {
    cause,    ///< the first of these is the answer
    symptom,  ///< the answer only where the log holds no cause
    end,      ///< the job was stopped here, so what follows says nothing
  };

  std::string kind;
  std::string summary{};
  std::string advice{};
  Role role = Role::cause;
  bool is_infrastructure = false;
  std::vector<Pattern> patterns{};
};

/// A file in the form of data/signatures.toml.
struct SignatureFile {
  std::string name;
  std::string text;
};

Expected<std::vector<SignatureFile>> read_signature_files(const Strings& paths);

/// Those of the files, then the built-in ones. A later file replaces a kind that it names again.
Expected<std::vector<Signature>> load_signatures(const std::vector<SignatureFile>& files);

/// Why a run failed.
struct FailureCause {
  Signature signature;
  std::optional<int> rank{};
  std::string node{};
  std::string log{};
  std::size_t line = 0;  ///< 0 where no line shows it
  std::string text{};
};

/// Reads the lines of a failed run for its first cause.
class Diagnosis {
 public:
  explicit Diagnosis(std::vector<Signature> signatures);

  /// A line with its launcher prefixes.
  void take(std::string_view line, const std::string& log, std::size_t number);

  [[nodiscard]] const std::optional<FailureCause>& cause() const { return cause_; }

 private:
  void look_for_node(std::string_view prefixes, std::string_view text);

  std::vector<Signature> signatures_;
  std::optional<Pattern> any_;  ///< all patterns in one, to pass over other lines quickly
  std::optional<FailureCause> cause_;
  std::optional<int> task_;  ///< srun's label on the line of the cause
  bool is_settled_ = false;
};

/// "first cause: NCCL timeout on rank 3, node n1 (output.log:21): ..."
std::string describe(const FailureCause& cause);
Json to_json(const FailureCause& cause);

}  // namespace shunter
