#pragma once

#include "base/json.hpp"
#include "tune/fit.hpp"
#include "tune/lint.hpp"

namespace shunter {

std::string sweep_text(const SweepFile& file);
Json sweep_json(const SweepFile& file);

std::string fit_text(const TunerFit& fit, const std::string& table_path);
Json fit_json(const TunerFit& fit, const std::string& table_path);

/// One panel for each collective and shape: times, and below them the gain over the default.
std::string fit_svg(const TunerFit& fit);

std::string findings_text(const std::vector<TableFinding>& findings, const TunerTable& table, const std::string& path);
Json findings_json(const std::vector<TableFinding>& findings, const TunerTable& table);

/// A recording, with the table that its rule lines refer to if that is known.
struct RequestsView {
  Recording recording;
  std::vector<TunerRule> rules{};
  bool is_predicted = false;
};

std::string requests_text(const RequestsView& view, std::size_t most_rows);
Json requests_json(const RequestsView& view);

}  // namespace shunter
