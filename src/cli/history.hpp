#pragma once

#include "cli/subcommand.hpp"
#include "history/index.hpp"

// What the subcommands that read run folders share.
namespace shunter {

Subcommand compare_subcommand();
Subcommand report_subcommand();

/// The parameters given, then --out and the options that choose runs.
std::vector<Parameter> with_filter_options(std::vector<Parameter> parameters);
Expected<RunFilter> read_filter(const Arguments& arguments);

/// As RunIndex::find. The default folder of runs need not exist.
Expected<std::vector<RunRecord>> find_runs(RunIndex& index, const RunFilter& filter, const Arguments& arguments);

/// Tells of skipped records, and of what happened to the index.
void warn_of(const RunIndex& index);

/// "2 runs have no result: ..."; empty if all have one.
std::string unfinished_text(const RunIndex& index);

}  // namespace shunter
