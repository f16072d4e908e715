#pragma once

#include "base/json.hpp"
#include "cli/subcommand.hpp"
#include "tune/fit.hpp"

// What `tune fit` and `tune sweep` share.
namespace shunter {

Subcommand tune_fit_subcommand();
Subcommand tune_sweep_subcommand();

/// The parameters given, then --min-gain and --svg.
std::vector<Parameter> with_fit_options(std::vector<Parameter> parameters);
Expected<double> min_gain_of(const Arguments& arguments);

/// Fails if the table or the picture plainly could not be written.
Expected<void> check_fit_outputs(const Arguments& arguments, const std::string& table_path);

/// Writes the picture and the table, and prints the report. `more` is added to the JSON.
Expected<void> deliver_fit(const TunerFit& fit, const Arguments& arguments, const std::string& table_path,
                           const Json& more);

/// --collective, checked; empty if it is not given.
Parameter collective_option();
Expected<std::string> collective_of(const Arguments& arguments);

}  // namespace shunter
