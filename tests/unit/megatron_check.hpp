#pragma once

#include <gtest/gtest.h>

#include "megatron/check.hpp"

namespace shunter::testing_check {

inline Strings words_of(std::string_view line) {
  const auto all = words(line);
  return {all.begin(), all.end()};
}

/// A small model that passes every check, and then `more`.
inline CheckRequest small_model(std::string_view more = "", std::optional<std::int64_t> world_size = 8) {
  static const Environment env({"CUDA_DEVICE_MAX_CONNECTIONS=1"});
  return {words_of(fmt::format("--num-layers 8 --hidden-size 512 --num-attention-heads 8 --seq-length 128 "
                               "--max-position-embeddings 128 --micro-batch-size 1 --train-iters 10 "
                               "--eval-interval 10 --vocab-size 1024 {}",
                               more)),
          world_size, "", &env};
}

inline MegatronChecker& shared_checker() {
  static MegatronChecker checker;
  return checker;
}

inline Strings ids_of(const CheckReport& report) {
  Strings ids;
  for (const auto& problem : report.problems) ids.push_back(problem.rule);
  return ids;
}

}  // namespace shunter::testing_check
