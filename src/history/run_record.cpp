#include "history/run_record.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <tuple>

#include "base/duration.hpp"
#include "base/files.hpp"
#include "bind/watch_plan.hpp"
#include "history/run_folder.hpp"

namespace shunter {
namespace {

constexpr std::size_t largest_record = 16 << 20;

tl::unexpected<Error> damaged(const std::string& dir, std::string_view why) {
  return fail(fmt::format("the record is damaged: {}", why), "restore the file, or move the folder away",
              RunFolder(dir).result());
}

/// What every reader of a record relies on. Empty if all is well.
std::string fault_of(const Json& document) {
  for (const auto* key : {"name", "job", "site"}) {
    if (document[key].kind() != Json::Kind::text) return fmt::format("it has no {}", key);
  }
  if (!is_one_of(document["verdict"].text(), "pass fail skip")) return "it has no verdict";
  if (!parse_time(document["started"].text())) return "it has no start time";
  if (document["metrics"].kind() != Json::Kind::object) return "it has no metrics";
  for (const auto& metric : document["metrics"].items()) {
    if (metric.kind() != Json::Kind::object || !(metric["value"].is_null() || metric["value"].is_numeric()))
      return "a metric's value is not a number";
  }
  return "";
}

}  // namespace

std::string RunRecord::label(std::string_view name) const {
  const auto found = labels.find(name);
  return found == labels.end() ? "" : found->second;
}

const Measurement* RunRecord::metric(std::string_view name) const {
  const auto found = std::find_if(result.metrics.begin(), result.metrics.end(),
                                  [&](const Measurement& each) { return each.name == name; });
  return found == result.metrics.end() ? nullptr : &*found;
}

bool RunRecord::is_before(const RunRecord& other) const {
  return std::tie(started, sequence, folder) < std::tie(other.started, other.sequence, other.folder);
}

Expected<Json> read_result_document(const std::string& dir) {
  const std::string path = RunFolder(dir).result();
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return damaged(dir, "it is not a file");
  SHUNTER_TRY(const std::string text, read_text_file(path, largest_record));
  auto document = Json::parse(text);
  if (!document) return damaged(dir, document.error().message);
  const std::int64_t format = (*document)["format"].integer();
  if (format > result_format) {
    return fail(fmt::format("the record has the newer format {}; this shunter reads format {}", format, result_format),
                "use a newer shunter", path);
  }
  if (format < 1) return damaged(dir, "it has no format number");
  if (const std::string fault = fault_of(*document); !fault.empty()) return damaged(dir, fault);
  return document;
}

Expected<RunRecord> read_record(const std::string& dir) {
  SHUNTER_TRY(const Json document, read_result_document(dir));
  const Json& settings = document["settings"];
  RunRecord record{std::string(base_name(dir)),
                   result_from_json(document),
                   document["job"].text(),
                   document["site"].text(),
                   settings["node.gpu"]["value"].text(),
                   settings["container.image"]["value"].text(),
                   document["slurm_job"].text(),
                   document["nodes"].is_null() ? Strings{document["host"].text()} : texts_of(document["nodes"])};
  record.result.dir = dir;
  record.node_count = settings["resources.nodes"]["value"].integer();
  constexpr std::string_view labels = "labels.";
  for (std::size_t i = 0; i < settings.keys().size(); ++i) {
    if (!settings.keys()[i].starts_with(labels)) continue;
    const std::string name = settings.keys()[i].substr(labels.size());
    const Json& as_written = document["labels"][name];
    record.labels[name] = plain_text(as_written.is_null() ? settings.items()[i]["value"] : as_written);
  }
  for (const auto& metric : record.result.metrics) {
    if (settings[fmt::format("metrics.{}.better", metric.name)]["value"].text() == "lower")
      record.lower_is_better.push_back(metric.name);
  }
  record.started = parse_time(document["started"].text()).value_or(0);
  // Without the field, the ".2" that a second folder of the same name gets still tells the order.
  record.sequence = document["recorded_us"].is_null()
                        ? parse_int(record.folder.substr(record.folder.rfind('.') + 1)).value_or(0)
                        : document["recorded_us"].integer();
  constexpr double longest = 1e10;
  record.seconds = std::clamp(document["seconds"].number(), 0.0, longest);
  record.only_regressed = document["only_regressed"].is_true();
  return record;
}

Json read_recorded_ranks(const std::string& dir) {
  const RunFolder folder(dir);
  const auto placement = read_file(folder.placement(), 4 * largest_record).and_then(Json::parse);
  return placement && (*placement)["ranks"].kind() == Json::Kind::array ? (*placement)["ranks"]
                                                                        : folder.read_placement_reports();
}

std::string short_run_name(std::string_view folder) {
  // FNV mixes a name's last characters into few digits; a second pass spreads them.
  return stable_hash(stable_hash(folder)).substr(8);
}

Expected<std::string> find_run_folder(const std::string& root, const std::string& typed) {
  const auto finished = [](const std::string& dir) -> Expected<std::string> {
    if (path_exists(RunFolder(dir).result())) return absolute_path(dir);
    return fail("this folder has no result.json", "the run has not finished, or it is not a run folder", dir);
  };
  if (base_name(typed) == "result.json") return finished(parent_path(typed));
  if (is_directory(typed)) return finished(typed);
  if (const std::string dir = fmt::format("{}/{}", root, typed); is_directory(dir)) return finished(dir);
  Strings names = list_directory(root);
  std::erase_if(names,
                [&](const std::string& name) { return !name.starts_with(typed) && short_run_name(name) != typed; });
  if (names.size() == 1) return finished(fmt::format("{}/{}", root, names.front()));
  if (names.empty()) {
    return fail(fmt::format("there is no run '{}' in {}", excerpt(typed, 100), root),
                "'shunter history' lists the runs; --out names another folder of runs");
  }
  return fail(fmt::format("'{}' fits {}", excerpt(typed, 100), counted(names.size(), "run")),
              fmt::format("give a whole name, such as {}", excerpt(names.back(), 200)));
}

std::optional<std::time_t> parse_time(std::string_view text) {
  constexpr std::string_view shape = "0000-00-00T00:00:00";
  if (const std::string_view zone = text.substr(std::min(text.size(), shape.size()));
      zone.size() == 6 && (zone[0] == '+' || zone[0] == '-')) {
    const auto time = parse_time(fmt::format("{}Z", text.substr(0, shape.size())));
    const auto offset = parse_time(fmt::format("1970-01-01T{}Z", zone.substr(1)));
    if (!time || !offset) return std::nullopt;
    return zone[0] == '+' ? *time - *offset : *time + *offset;
  }
  const bool is_utc = text.ends_with('Z');
  if (is_utc) text.remove_suffix(1);
  if (text.size() != 10 && text.size() != 16 && text.size() != shape.size()) return std::nullopt;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool fits = shape[i] == '0' ? is_digit(text[i]) : text[i] == shape[i] || (shape[i] == 'T' && text[i] == ' ');
    if (!fits) return std::nullopt;
  }
  const auto part = [&](std::size_t at, std::size_t length) {
    return at < text.size() ? parse_int(text.substr(at, length)).value_or(0) : 0;
  };
  std::tm given{};
  given.tm_year = part(0, 4) - 1900;
  given.tm_mon = part(5, 2) - 1;
  given.tm_mday = part(8, 2);
  given.tm_hour = part(11, 2);
  given.tm_min = part(14, 2);
  given.tm_sec = part(17, 2);
  given.tm_isdst = -1;
  // timegm turns 30 February into a day of March.
  std::tm normal = given;
  const std::time_t utc = timegm(&normal);
  if (normal.tm_mon != given.tm_mon || normal.tm_mday != given.tm_mday || normal.tm_min != given.tm_min)
    return std::nullopt;
  return is_utc ? utc : std::mktime(&given);
}

std::int64_t microseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

std::string plain_text(const Json& value) {
  return value.kind() == Json::Kind::text ? value.text() : std::string(trim(value.line()));
}

Json to_json(const RunRecord& record) {
  const auto if_any = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json labels = Json::object();
  for (const auto& [name, value] : record.labels) labels.set(name, value);
  Json json = Json::object({{"run", record.folder},
                            {"started", format_utc(record.started)},
                            {"seconds", record.seconds},
                            {"job", record.job},
                            {"site", record.site}});
  json.merge(to_json(record.result));
  json.merge(Json::object({{"labels", labels},
                           {"nodes", record.nodes},
                           {"gpu", if_any(record.gpu)},
                           {"image", if_any(record.image)},
                           {"slurm_job", if_any(record.slurm_job)}}));
  return json;
}

}  // namespace shunter
