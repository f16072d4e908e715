#include <unistd.h>

#include "base/files.hpp"
#include "cli/inputs.hpp"
#include "cli/tune_fitting.hpp"
#include "report/tune.hpp"
#include "tune/pair_names.hpp"

namespace shunter {
namespace {

struct LabelledLog {
  PairSet forced;  ///< none for the default
  std::string path;
};

Expected<LabelledLog> labelled_log(const std::string& word) {
  const auto equals = word.find('=');
  if (equals == std::string::npos || equals + 1 == word.size()) {
    return fail(fmt::format("'{}' is not LABEL=LOG", excerpt(word, 60)),
                "write default=LOG or ring/ll=LOG; any/any=LOG takes the pairs from the file");
  }
  const std::string label = lower(word.substr(0, equals));
  LabelledLog log{0, word.substr(equals + 1)};
  if (label == "default") return log;
  const auto pairs = parse_pairs(label);
  if (!pairs)
    return fail(pairs.error().message,
                contains(label, "/") ? pairs.error().hint : suggest(label, {"default"}, pairs.error().hint),
                excerpt(word, 60));
  log.forced = *pairs;
  return log;
}

Expected<int> fit(const Arguments& arguments, const Environment& /*env*/) {
  SHUNTER_TRY(const double min_gain, min_gain_of(arguments));
  SHUNTER_TRY(const std::string collective, collective_of(arguments));
  const std::string table_path = arguments.text("--out");
  SweepCurves curves;
  std::set<std::pair<PairSet, std::string>> seen;
  for (const auto& word : arguments.all("LABEL=LOG")) {
    SHUNTER_TRY(const LabelledLog log, labelled_log(word));
    const std::string path = absolute_path(log.path);
    if (path == absolute_path(table_path) || (arguments.has("--svg") && path == absolute_path(arguments.text("--svg"))))
      return fail("a sweep would be overwritten", "choose another file for the output", log.path);
    if (!seen.emplace(log.forced, path).second) {
      warn({fmt::format("{} is given twice, and counts once", excerpt(word, 200))});
      continue;
    }
    SHUNTER_TRY(const SweepFile file, read_sweep(log.path, collective));
    SHUNTER_CHECK(curves.add(file, log.forced));
  }
  Recording recording;
  if (arguments.has("--requests")) {
    SHUNTER_TRY(recording, read_recording(arguments.all("--requests")));
  }
  SHUNTER_CHECK(check_fit_outputs(arguments, table_path));
  const TunerFit fitted = fit_table(curves, min_gain, recording.requests);
  warn(recording.warnings);
  warn(fitted.warnings);
  if (fitted.shapes.empty() && (curves.shapes().empty() || !curves.has_ruled_out_pairs())) {
    return fail("there is nothing to compare, so no table is written",
                "give default=LOG and ALGO/PROTO=LOG of one collective, ranks and nodes");
  }
  SHUNTER_CHECK(deliver_fit(fitted, arguments, table_path, Json::object()));
  return exit_good;
}

}  // namespace

std::vector<Parameter> with_fit_options(std::vector<Parameter> parameters) {
  parameters.push_back({"--min-gain", "PERCENT", "the least saving worth a rule (default: 5%)"});
  parameters.push_back({"--svg", "FILE", "draw the curves"});
  return parameters;
}

Expected<double> min_gain_of(const Arguments& arguments) {
  if (!arguments.has("--min-gain")) return default_min_gain;
  const std::string text = arguments.text("--min-gain");
  const auto number = parse_double(trim(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))));
  const bool may_be_a_fraction = number && *number > 0 && *number < 1 && !text.ends_with('%');
  if (number && *number >= 0 && *number < 100 && !may_be_a_fraction) return *number / 100;
  return fail(fmt::format("--min-gain cannot be '{}'", excerpt(text, 40)),
              "write a percentage below 100 with its sign: 5% or 0.5%");
}

Expected<void> check_fit_outputs(const Arguments& arguments, const std::string& table_path) {
  const std::string picture = arguments.text("--svg");
  if (!picture.empty() && absolute_path(picture) == absolute_path(table_path))
    return fail("the table and the picture are the same file", "choose another file for --svg", picture);
  for (const auto& path : {table_path, picture}) {
    if (path == "-") return fail("standard output carries the report", "name a file in place of '-'");
    if (is_directory(path)) return fail("this is a folder", "name a file", path);
    if (!path.empty() && !path_exists(path) && access(parent_path(path).c_str(), W_OK) != 0)
      return fail_errno(fmt::format("cannot write {}", path), "choose a folder that exists and that you can write to");
  }
  return {};
}

Expected<void> deliver_fit(const TunerFit& fit, const Arguments& arguments, const std::string& table_path,
                           const Json& more) {
  if (arguments.has("--svg") && !fit.shapes.empty()) SHUNTER_CHECK(write_file(arguments.text("--svg"), fit_svg(fit)));
  // By its real path, so that the target of a link is replaced whole too.
  SHUNTER_CHECK(write_file_durably(path_exists(table_path) ? absolute_path(table_path) : table_path, table_text(fit)));
  Json document = fit_json(fit, table_path);
  document.merge(more);
  print(arguments.has("--json") ? document.pretty() : fit_text(fit, table_path));
  return {};
}

Parameter collective_option() { return {"--collective", "NAME", "for old logs, which do not name theirs"}; }

Expected<std::string> collective_of(const Arguments& arguments) {
  const std::string typed = arguments.text("--collective");
  if (typed.empty() || !collective_in(typed).empty()) return collective_in(typed);
  const Strings names(nccl::collective_names.begin(), nccl::collective_names.end());
  return fail(fmt::format("unknown collective '{}'", excerpt(typed, 40)),
              suggest(typed, names, "choose one of " + join(names, ", ")));
}

Subcommand tune_fit_subcommand() {
  using Count = Parameter::Count;
  return {"tune fit",
          "Write a tuner table from sweeps of nccl-tests",
          with_fit_options({{"LABEL=LOG", "", "default, or ALGO/PROTO with 'any' for one not forced", Count::some},
                            {"--out", "TABLE", "the table to write; an old one is replaced", Count::required},
                            {"--requests", "DIR", "weigh the gains by a job's recording", Count::any},
                            collective_option(),
                            json_option()}),
          {"shunter tune fit default=base.log tree/ll=tree-ll.log --out tuner.conf",
           "shunter tune fit default=a1.log default=a2.log ring/simple=b1.log \\\n"
           "    ring/simple=b2.log --requests RUN --svg curves.svg --out tuner.conf"},
          fit};
}

}  // namespace shunter
