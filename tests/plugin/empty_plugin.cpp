// A tuner that does nothing: the floor that the benchmark measures against.
#include "plugin/abi.hpp"

namespace nccl = shunter::nccl;

extern "C" {
nccl::TunerV6 ncclTunerPlugin_v6{
    {"empty", [](void**, std::uint64_t, std::size_t, std::size_t, nccl::Logger, void*, void*) { return 0; },
     [](void*, int, std::size_t, int, float*, int, int, int, int*) { return 0; }, [](void*) { return 0; }},
    nullptr};
}
