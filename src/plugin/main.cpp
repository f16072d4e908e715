// libnccl-tuner-shunter.so: what NCCL and RCCL call.
#include <cstdlib>
#include <new>

#include "plugin/abi.hpp"
#include "plugin/digest.hpp"
#include "plugin/loaded_table.hpp"
#include "plugin/lookup.hpp"
#include "plugin/recorder.hpp"
#include "plugin/say.hpp"
#include "plugin/scan.hpp"

namespace shunter {
namespace {

/// The context of every communicator of one shape. It never changes once it is made.
struct Shape {
  std::int32_t nodes = 0;
  std::int32_t ranks = 0;
  RequestRecorder* recorder = nullptr;
  Shape* next = nullptr;
  std::array<std::array<PairSet, 4>, nccl::collectives> v2_usable{};  ///< by 2 * has_collnet + has_nvls
  RuleLookup lookup;
};

constexpr int most_reports = 3;

/// The library is linked never to be unloaded, so this is read once however often NCCL opens it.
struct Process {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  bool is_loaded = false;
  LoadedTable table;
  PairFilter algorithms;
  PairFilter protocols;
  Shape* shapes = nullptr;
  std::atomic<RequestRecorder*> recorder = nullptr;
  std::array<std::atomic<int>, most_reports> reported_lines{};
};

constinit Process process;

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

void start_recording() {
  const char* wish = variable(tuner_record_variable);
  if (wish == nullptr || index_of_name(wish, std::array{"false", "0", "no", "off"}) >= 0) return;
  if (index_of_name(wish, std::array{"true", "1", "yes", "on"}) < 0) {
    tuner_says("warning: nothing is recorded, since %s is '%s'; set it to TRUE", tuner_record_variable, wish);
    return;
  }
  const char* name = variable(tuner_record_file_variable);
  process.recorder = RequestRecorder::start(name == nullptr ? "tuning.csv" : name, process.table.path != nullptr);
}

void load_once(nccl::Logger log) {
  if (const RequestRecorder* inherited = process.recorder; inherited != nullptr && !inherited->is_ours())
    start_recording();
  if (process.is_loaded) return;
  process.is_loaded = true;
  const LoadedTable& table = process.table;
  load_table(variable(tuner_table_variable), variable(tuner_digest_variable), process.table);
  if (table.failure[0] != '\0') return;
  process.algorithms = algorithm_filter(variable("NCCL_ALGO"));
  process.protocols = protocol_filter(variable("NCCL_PROTO"));
  start_recording();
  if (log == nullptr) return;
  constexpr int info = 3;  // a warning in newer RCCL
  constexpr unsigned long init_and_tuning = 0x41;
  if (table.path == nullptr) {
    log(info, init_and_tuning, "shunter", 0, "TUNER/shunter: no table; %s is not set", tuner_table_variable);
  } else {
    log(info, init_and_tuning, "shunter", 0, "TUNER/shunter: %zu rules from %s, digest %s", table.rules.size(),
        table.path, table.digest.data());
  }
}

Shape* shape_of(std::int32_t nodes, std::int32_t ranks) {
  for (Shape* shape = process.shapes; shape != nullptr; shape = shape->next) {
    if (shape->nodes == nodes && shape->ranks == ranks && shape->recorder == process.recorder) return shape;
  }
  auto memory = make_c_array<Shape>(1);
  if (!memory) return nullptr;
  auto* shape = new (memory.get()) Shape{nodes, ranks, process.recorder, process.shapes, {}, {}};
  if (!shape->lookup.build(process.table.rules, nodes, ranks)) {
    shape->~Shape();
    return nullptr;
  }
  for (int collective = 0; collective < nccl::collectives; ++collective) {
    for (int support = 0; support < 4; ++support) {
      shape->v2_usable[collective][support] = v2_pairs(collective, nodes, support >= 2, support % 2 == 1) &
                                              process.algorithms.allowed[collective] &
                                              process.protocols.allowed[collective];
    }
  }
  return process.shapes = memory.release();
}

int init_v2(std::size_t ranks, std::size_t nodes, nccl::Logger log, void** context) {
  const HeldMutex held(process.mutex);
  *context = nullptr;
  load_once(log);
  if (process.table.failure[0] != '\0') {
    tuner_says("error: %s", process.table.failure.data());
    return nccl::invalid_usage;
  }
  *context = shape_of(static_cast<std::int32_t>(nodes), static_cast<std::int32_t>(ranks));
  if (*context != nullptr) return nccl::success;
  tuner_says("error: out of memory");
  return nccl::system_error;
}

int init_v5(void** context, std::uint64_t /*id*/, std::size_t ranks, std::size_t nodes, nccl::Logger log,
            void* /*nvlink_domains*/, void* /*constants*/) {
  return init_v2(ranks, nodes, log, context);
}

[[gnu::destructor]] void save_recording() {
  if (RequestRecorder* recorder = process.recorder) recorder->save();
}

int finalize(void* /*context*/) {
  save_recording();
  return nccl::success;
}

/// Only the first few, since every rank says it.
[[gnu::cold, gnu::noinline]] void report_unusable(const TunerRule& rule) {
  for (auto& reported : process.reported_lines) {
    int line = reported.load(std::memory_order_relaxed);
    if (line == 0 && reported.compare_exchange_strong(line, rule.line)) {
      tuner_says("note: %s:%d is passed over where %s/%s is excluded or not available; see 'shunter tune lint'",
                 process.table.path, rule.line, nccl::algorithm_names[rule.algorithm],
                 nccl::protocol_names[rule.protocol]);
      return;
    }
    if (line == rule.line) return;
  }
}

/// Where the ABI does not tell of registered buffers, `reg_buff` is -1 and they count as not registered.
template <class IsUsable>
const TunerRule* first_usable(const Shape& shape, int collective, std::uint64_t bytes, int pipe_ops, int reg_buff,
                              const IsUsable& is_usable) {
  return shape.lookup.find(collective, bytes, [&](const TunerRule& rule) {
    if (!rule.fits_call(pipe_ops, reg_buff > 0 ? 1 : 0)) return false;
    if (is_usable(rule)) return true;
    if (process.reported_lines.back().load(std::memory_order_relaxed) == 0) report_unusable(rule);
    return false;
  });
}

/// With a mask, since the processor cannot guess which rules set channels.
void set_channels(int wanted, int& channels) { channels = (channels & -int{wanted == 0}) | wanted; }

[[gnu::noinline]] int record(const Shape& shape, int collective, std::uint64_t bytes, int pipe_ops, int reg_buff,
                             int line) {
  shape.recorder->counter().add({bytes, shape.nodes, shape.ranks, pipe_ops, line, collective, reg_buff});
  return nccl::success;
}

int ask_v2(void* context, int collective, std::size_t bytes, int has_collnet, int has_nvls, int pipe_ops,
           int* algorithm, int* protocol, int* channels) {
  if (context == nullptr || algorithm == nullptr || protocol == nullptr || channels == nullptr) return nccl::success;
  const auto& shape = *static_cast<const Shape*>(context);
  const int support = (has_collnet > 0 ? 2 : 0) + (has_nvls > 0 ? 1 : 0);
  const TunerRule* rule = first_usable(shape, collective, bytes, pipe_ops, -1, [&](const TunerRule& each) {
    return (shape.v2_usable[collective][support] & pair_bit(each.algorithm, each.protocol)) != 0;
  });
  if (rule != nullptr) {
    *algorithm = rule->algorithm;
    *protocol = rule->protocol;
    set_channels(rule->channels, *channels);
  }
  if (shape.recorder == nullptr) return nccl::success;
  return record(shape, collective, bytes, pipe_ops, -1, rule == nullptr ? 0 : rule->line);
}

[[gnu::noinline]] int search_v4(void* context, int collective, std::size_t bytes, int pipe_ops, float* costs, int rows,
                                int columns, int reg_buff, int* channels) {
  const auto& shape = *static_cast<const Shape*>(context);
  const TunerRule* rule = first_usable(shape, collective, bytes, pipe_ops, reg_buff, [=](const TunerRule& each) {
    return each.algorithm < rows && each.protocol < columns && costs[each.algorithm * columns + each.protocol] >= 0;
  });
  if (rule != nullptr) {
    costs[rule->algorithm * columns + rule->protocol] = 0;
    set_channels(rule->channels, *channels);
  }
  if (shape.recorder == nullptr) return nccl::success;
  return record(shape, collective, bytes, pipe_ops, reg_buff, rule == nullptr ? 0 : rule->line);
}

/// Answers the usual case itself: no rule, or a first rule that applies.
int ask_v4(void* context, int collective, std::size_t bytes, int pipe_ops, float* costs, int rows, int columns,
           int reg_buff, int* channels) {
  if (context == nullptr || costs == nullptr || channels == nullptr) return nccl::success;
  const auto& shape = *static_cast<const Shape*>(context);
  const bool is_usual = collective >= 0 && collective < nccl::collectives && columns == nccl::protocols;
  const QuickPick pick =
      is_usual ? shape.lookup.quick_pick(collective, bytes) : QuickPick{0, 0, 0, QuickPick::needs_search, 0};
  const int cell = pick.algorithm * nccl::protocols + pick.protocol;
  if (pick.kind == QuickPick::rule && pick.algorithm < rows && costs[cell] >= 0) [[likely]] {
    costs[cell] = 0;
    set_channels(pick.channels, *channels);
  } else if (pick.kind != QuickPick::no_rule) {
    return search_v4(context, collective, bytes, pipe_ops, costs, rows, columns, reg_buff, channels);
  }
  return shape.recorder == nullptr ? nccl::success : record(shape, collective, bytes, pipe_ops, reg_buff, pick.line);
}

int ask_v3(void* context, int collective, std::size_t bytes, int pipe_ops, float* costs, int rows, int columns,
           int* channels) {
  return ask_v4(context, collective, bytes, pipe_ops, costs, rows, columns, -1, channels);
}

constexpr const char* plugin_name = "shunter";

}  // namespace

extern "C" {
nccl::TunerV2 ncclTunerPlugin_v2{plugin_name, init_v2, ask_v2, finalize};
nccl::TunerV3 ncclTunerPlugin_v3{plugin_name, init_v2, ask_v3, finalize};
nccl::TunerV4 ncclTunerPlugin_v4{plugin_name, init_v2, ask_v4, finalize};
nccl::TunerV5 ncclTunerPlugin_v5{plugin_name, init_v5, ask_v4, finalize};
nccl::TunerV6 ncclTunerPlugin_v6{{plugin_name, init_v5, ask_v4, finalize}, nullptr};
}

}  // namespace shunter
