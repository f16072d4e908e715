#pragma once

#include <cstddef>
#include <cstdint>

// The tuner interface of NCCL and RCCL, versions 2 to 6. Results and collectives are enums of the size of an int.
namespace shunter::nccl {

enum : int { success = 0, system_error = 2, invalid_usage = 5 };

using Logger = void (*)(int level, unsigned long flags, const char* file, int line, const char* format, ...);

using InitV2 = int (*)(std::size_t ranks, std::size_t nodes, Logger log, void** context);
using InitV5 = int (*)(void** context, std::uint64_t id, std::size_t ranks, std::size_t nodes, Logger log,
                       void* nvlink_domains, void* constants);

using AskV2 = int (*)(void* context, int collective, std::size_t bytes, int has_collnet, int has_nvls, int pipe_ops,
                      int* algorithm, int* protocol, int* channels);

/// NCCL declares `costs` as float**, but passes one flat array of `rows` algorithms by `columns` protocols.
using AskV3 = int (*)(void* context, int collective, std::size_t bytes, int pipe_ops, float* costs, int rows,
                      int columns, int* channels);
using AskV4 = int (*)(void* context, int collective, std::size_t bytes, int pipe_ops, float* costs, int rows,
                      int columns, int reg_buff, int* channels);

template <class Init, class Ask>
struct Tuner {
  const char* name;
  Init init;
  Ask get_coll_info;
  int (*finalize)(void* context);
};

using TunerV2 = Tuner<InitV2, AskV2>;
using TunerV3 = Tuner<InitV2, AskV3>;
using TunerV4 = Tuner<InitV2, AskV4>;
using TunerV5 = Tuner<InitV5, AskV4>;

struct TunerV6 {
  TunerV5 as_v5;
  void* get_chunk_size;  ///< may be null
};

}  // namespace shunter::nccl
