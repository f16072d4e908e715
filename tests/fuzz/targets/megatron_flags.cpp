#include "fuzz.hpp"
#include "megatron/check.hpp"
#include "megatron/parse_flags.hpp"

// The words follow those of a model that is accepted, so that the rules behind the parser are reached too.
void shunter::fuzz(std::string_view text) {
  static MegatronChecker checker;
  static const Environment env({"CUDA_DEVICE_MAX_CONNECTIONS=1"});
  const std::string line = fmt::format(
      "--num-layers 8 --hidden-size 512 --num-attention-heads 8 --seq-length 128 --max-position-embeddings 128 "
      "--micro-batch-size 1 --train-iters 10 --eval-interval 10 --vocab-size 1024 {}",
      text);
  const auto views = words(line);
  const Strings flags(views.begin(), views.end());
  // The rules take a hundred times as long as the parser, so they see few of the lines that it refuses.
  constexpr std::size_t one_in = 50;
  if (!parse_flags(flags, *FlagTable::built_in()).faults.empty() && std::hash<std::string>()(line) % one_in != 0)
    return;
  const auto checked = checker.check({flags, 8, "h100", &env});
  require(checked.has_value(), checked ? "" : "no flag breaks a built-in rule: " + describe(checked.error()));
  for (const auto& problem : checked->report.problems) require(!problem.message.empty(), "a problem has a message");
}
