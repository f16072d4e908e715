#include "tune/curves.hpp"

#include <bit>

#include "plugin/scan.hpp"
#include "tune/pair_names.hpp"
#include "tune/requests.hpp"

namespace shunter {
namespace {

/// The pairs that a row says it ran with: all if it does not say, and none for one that tables cannot name.
PairSet pairs_of(const SweepRow& row) {
  if (row.algorithm.empty() && row.protocol.empty()) return ~PairSet{0};
  const auto or_any = [](const std::string& name) { return name.empty() || name == "default" ? "any" : name; };
  return parse_pairs(fmt::format("{}/{}", or_any(row.algorithm), or_any(row.protocol))).value_or(0);
}

}  // namespace

bool CurveShape::operator<(const CurveShape& other) const {
  const auto key = [](const CurveShape& shape) {
    return std::array{unsigned(shape.collective), unsigned(shape.nodes), unsigned(shape.ranks),
                      unsigned(shape.pipe_ops), unsigned(shape.reg_buff)};
  };
  return key(*this) < key(other);
}

std::string CurveShape::text() const {
  std::string text = shape_text(nccl::collective_names[collective], nodes, ranks);
  if (pipe_ops != -1) text += fmt::format(", numPipeOps {}", pipe_ops);
  if (reg_buff != -1) text += fmt::format(", regBuff {}", reg_buff);
  return text;
}

bool CurveSetting::is_definite() const { return std::has_single_bit(pairs); }

std::string CurveSetting::text() const {
  if (is_default()) return "default";
  std::set<std::string_view> algorithms;
  std::set<std::string_view> protocols;
  for (int cell = 0; cell < nccl::pair_count; ++cell) {
    if ((pairs >> cell & 1) == 0) continue;
    algorithms.insert(nccl::algorithm_names[cell / nccl::protocols]);
    protocols.insert(nccl::protocol_names[cell % nccl::protocols]);
  }
  const auto only = [](const auto& names) { return names.size() == 1 ? *names.begin() : "any"; };
  return fmt::format("{}/{}{}", only(algorithms), only(protocols), channels > 0 ? fmt::format(" x{}", channels) : "");
}

Expected<void> SweepCurves::add(const SweepFile& file, PairSet forced) {
  for (const auto& warning : file.left_out) warn_once(warning);
  for (const auto& warning : file.warnings) warn_once(warning);
  for (const auto& test : file.tests) {
    if (!test.unfit.empty()) {
      warn_once(fmt::format("{}: this sweep is left out: {}", test.place, test.unfit));
      continue;
    }
    for (const auto& row : test.rows) SHUNTER_CHECK(add_row(test, row, forced));
  }
  return {};
}

Expected<void> SweepCurves::add_row(const SweepTest& test, const SweepRow& row, PairSet forced) {
  const auto leave_out = [&](const std::string& why) {
    warn_once(fmt::format("{}: left out: {}", test.place, why));
    return Expected<void>();
  };
  const int collective = index_of_name(row.collective, nccl::collective_names);
  if (collective < 0) return leave_out(fmt::format("a tuner is never asked about {}", row.collective));
  if (row.ranks == 1) return leave_out("it ran on one rank, where a tuner is never asked; was it built with MPI?");
  if (row.bytes == 0 || row.time_us <= 0) return {};
  const CurveShape shape{collective, row.are_nodes_certain ? row.nodes : -1, row.ranks, row.pipe_ops, row.reg_buff};
  if (!row.are_nodes_certain)
    warn_once("ranks share a GPU, so the host names do not tell the nodes; the rules hold for any number of nodes");

  CurveSetting setting;
  if (forced != 0 && !(row.algorithm == "default" && row.protocol == "default")) {
    const PairSet possible = possible_pairs(collective, shape.nodes);
    const PairSet shown = pairs_allowed(test.algorithms, test.protocols, collective);
    if ((forced & shown) == 0 && (forced & possible) != 0) {
      return fail(fmt::format("it is labelled {}, but ran with NCCL_ALGO='{}' and NCCL_PROTO='{}'",
                              CurveSetting{forced}.text(), excerpt(test.algorithms, 40), excerpt(test.protocols, 40)),
                  "correct the label", test.place);
    }
    const PairSet reported = forced & pairs_of(row);
    if (reported == 0)
      return leave_out(fmt::format("rows that ran with {}/{}", excerpt(row.algorithm, 20), excerpt(row.protocol, 20)));
    setting = {reported & shown & possible, std::max(row.channels, 0)};
    has_ruled_out_pairs_ = has_ruled_out_pairs_ || setting.is_default();
    if (setting.is_default())
      return leave_out(fmt::format("{} cannot use {}", row.collective, CurveSetting{reported}.text()));
  }
  if (forced == 0 && !(test.algorithms.empty() && test.protocols.empty())) {
    warn_once(
        fmt::format("{}: it is labelled default, but ran with NCCL_ALGO='{}' and NCCL_PROTO='{}'; the gains hold "
                    "only for jobs that set the same",
                    test.place, excerpt(test.algorithms, 40), excerpt(test.protocols, 40)));
  }
  if (forced == 0 && !row.algorithm.empty()) {
    const std::string pair = fmt::format("{}/{}", row.algorithm, row.protocol);
    if (default_pairs_.try_emplace({shape, row.bytes}, pair).first->second != pair) {
      warn_once(
          fmt::format("{}: rows of several pairs at one size all count as the default; to compare them, label "
                      "the file any/any",
                      test.place));
    }
  }
  if (const auto& first = data_.try_emplace(shape, row.data).first->second;
      first != row.data && !first.empty() && !row.data.empty())
    warn_once(fmt::format("{}: the sweeps mix types or operations; a rule holds for all of them", shape.text()));
  SizeTimes& times = shapes_[shape][setting][row.bytes];
  times.us.push_back(row.time_us);
  times.in_place_us = row.in_place_us;
  return {};
}

void SweepCurves::warn_once(std::string warning) {
  if (warned_.insert(warning).second) warnings_.push_back(std::move(warning));
}

}  // namespace shunter
