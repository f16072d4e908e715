// The layouts with named fields: nccl-tests' JSON, rccl-tests' JSON and CSV, and the CSV of NVIDIA's optimiser.
#include <algorithm>
#include <cmath>
#include <functional>

#include "base/json.hpp"
#include "tune/csv.hpp"
#include "tune/layouts.hpp"

namespace shunter {
namespace {

/// A record's value by its name in small letters; empty if it has none.
using Fields = std::function<std::string(std::string_view)>;

std::string text_of(const Json& value) {
  if (value.kind() == Json::Kind::text) return std::string(trim(value.text()));
  if (value.kind() == Json::Kind::boolean) return value.is_true() ? "1" : "0";
  return value.is_numeric() ? std::string(trim(value.line())) : "";
}

Fields fields_of(const Json& record) {
  return [&record](std::string_view name) {
    for (std::size_t i = 0; i < record.keys().size(); ++i) {
      if (lower(record.keys()[i]) == name) return text_of(record.items()[i]);
    }
    return std::string();
  };
}

tl::unexpected<Error> bad_field(const Fields& fields, std::string_view name, const char* hint) {
  const std::string text = fields(name);
  return fail(
      text.empty() ? fmt::format("{} is missing", name) : fmt::format("{} cannot be '{}'", name, excerpt(text, 40)),
      hint);
}

Expected<std::uint64_t> size_in(const Fields& fields, std::string_view name) {
  if (const auto size = parse_uint64(fields(name))) return *size;
  return bad_field(fields, name, "write a whole number of bytes");
}

Expected<double> amount_in(const Fields& fields, std::string_view name) {
  const auto amount = parse_double(fields(name));
  if (amount && std::isfinite(*amount) && *amount >= 0) return *amount;
  return bad_field(fields, name, "write a number with a decimal point, such as 12.5");
}

/// -1 if it is absent.
Expected<int> count_in(const Fields& fields, std::string_view name, int least, int most = 1 << 24) {
  const std::string text = fields(name);
  const auto count = text.empty() ? -1 : parse_int(text);
  if (count && (*count == -1 || (*count >= least && *count <= most))) return *count;
  const std::string hint = fmt::format("write a whole number from {} to {}, or -1", least, most);
  return bad_field(fields, name, hint.c_str());
}

Expected<std::string> collective_field(const Fields& fields) {
  const char* name = fields("name").empty() || !fields("collective").empty() ? "collective" : "name";
  if (std::string collective = collective_in(fields(name)); !collective.empty()) return collective;
  const std::string hint = suggest(fields(name), {"broadcast", "reduce", "allgather", "reducescatter", "allreduce"},
                                   "name a collective, such as allreduce");
  return bad_field(fields, name, hint.c_str());
}

std::string data_of(const Fields& fields) {
  const std::string operation = fields("redop");
  return operation.empty() || operation == "none" ? fields("type") : fmt::format("{} {}", fields("type"), operation);
}

/// rccl-tests writes a record for each half. An in-place one joins the row before it.
Expected<void> add_half(const Fields& fields, SweepTest& test, bool& awaits_in_place) {
  SweepRow row;
  SHUNTER_TRY(row.collective, collective_field(fields));
  SHUNTER_TRY(row.bytes, size_in(fields, "size"));
  SHUNTER_TRY(row.time_us, amount_in(fields, "time"));
  SHUNTER_TRY(const int gpus, count_in(fields, "gpus", 1));
  SHUNTER_TRY(const int processes, count_in(fields, "ranks", 1));
  SHUNTER_TRY(const int gpus_each, count_in(fields, "gpusperrank", 1, 127));
  SHUNTER_TRY(row.nodes, count_in(fields, "nodes", 1));
  SHUNTER_TRY(const int in_place, count_in(fields, "inplace", 0, 1));
  row.ranks = processes > 0 ? processes * std::max(gpus_each, 1) : gpus;
  if (gpus > 0 && processes < 0) row.nodes = 1;
  row.data = data_of(fields);
  if (const std::string wrong = lower(fields("wrong")); !wrong.empty() && wrong != "n/a") {
    const auto count = parse_double(wrong);
    if (!count) return bad_field(fields, "wrong", "write the count of wrong results, or N/A");
    if (*count > 0) test.fault = has_wrong_results;
  }
  if (in_place == 1 && awaits_in_place && test.rows.back().bytes == row.bytes) {
    test.rows.back().in_place_us = row.time_us;
  } else {
    test.rows.push_back(std::move(row));
  }
  awaits_in_place = in_place != 1;
  return {};
}

Expected<void> add_optimiser_row(const Fields& fields, SweepTest& test) {
  SweepRow row;
  SHUNTER_TRY(row.collective, collective_field(fields));
  SHUNTER_TRY(row.bytes, size_in(fields, "size_bytes"));
  if (!fields("latency_us").empty()) {
    SHUNTER_TRY(row.time_us, amount_in(fields, "latency_us"));
  }
  if (row.time_us == 0 && !fields("bandwidth_gbps").empty()) {
    SHUNTER_TRY(const double bandwidth, amount_in(fields, "bandwidth_gbps"));
    if (bandwidth > 1e-9) row.time_us = static_cast<double>(row.bytes) / bandwidth / 1e3;
  }
  if (row.time_us == 0 && row.bytes > 0) return fail("the row has no time", "fill in latency_us or bandwidth_gbps");
  SHUNTER_TRY(row.channels, count_in(fields, "channels", 0, 127));
  SHUNTER_TRY(row.nodes, count_in(fields, "nodes", 1));
  SHUNTER_TRY(row.ranks, count_in(fields, "ranks", 1));
  SHUNTER_TRY(row.pipe_ops, count_in(fields, "pipeops", 0));
  SHUNTER_TRY(row.reg_buff, count_in(fields, "regbuff", 0, 1));
  row.algorithm = lower(fields("algorithm"));
  row.protocol = lower(fields("protocol"));
  static const Strings algorithms{"default",       "tree", "ring",      "collnet_direct",
                                  "collnet_chain", "nvls", "nvls_tree", "pat"};
  static const Strings protocols{"default", "ll", "ll128", "simple"};
  for (const auto& [name, known] : {std::pair{"algorithm", &algorithms}, {"protocol", &protocols}}) {
    const std::string value = lower(fields(name));
    if (value.empty() || is_among(value, *known)) continue;
    return bad_field(fields, name, suggest(value, *known, "choose one of " + join(*known, ", ")).c_str());
  }
  test.rows.push_back(std::move(row));
  return {};
}

Expected<void> add_result(const Json& result, const std::string& collective, SweepTest& test) {
  const Json& in_place = result["in_place"];
  const Json& first = result["out_of_place"].is_null() ? in_place : result["out_of_place"];
  if (first.is_null()) {
    test.fault = cut_off;
    return {};
  }
  const char* clock = first["cpu_time"].is_null() ? "time" : "cpu_time";
  if (!first["cpu_time"].is_null()) test.unfit = has_cpu_times;
  SweepRow row{collective};
  SHUNTER_TRY(row.bytes, size_in(fields_of(result), "size"));
  SHUNTER_TRY(row.time_us, amount_in(fields_of(first), clock));
  if (&first != &in_place && in_place[clock].is_numeric()) {
    SHUNTER_TRY(row.in_place_us, amount_in(fields_of(in_place), clock));
  }
  row.data = data_of(fields_of(result));
  if (first["nwrong"].number() > 0 || in_place["nwrong"].number() > 0) test.fault = has_wrong_results;
  test.rows.push_back(std::move(row));
  return {};
}

/// Of the environment, which holds secrets, only NCCL_ALGO and NCCL_PROTO are looked at.
Expected<void> read_report(const Json& report, const std::string& given_collective, SweepTest& test) {
  const auto& words = report["args"].items();
  std::string collective = words.empty() ? "" : collective_in(words.front().text());
  if (collective.empty()) collective = given_collective;
  if (collective.empty()) return fail("the test is not named", "name it with --collective");
  for (const auto& result : report["results"].items()) SHUNTER_CHECK(add_result(result, collective, test));
  for (const auto& entry : report["env"].items()) {
    const std::string& text = entry.text();
    if (text.starts_with("NCCL_ALGO=")) test.algorithms = text.substr(text.find('=') + 1);
    if (text.starts_with("NCCL_PROTO=")) test.protocols = text.substr(text.find('=') + 1);
  }
  const Json& config = report["config"];
  std::vector<SweepDevice> devices;
  for (const auto& device : config["devices"].items()) {
    const Fields fields = fields_of(device);
    const std::string gpu = fields("device") + fields("device_hex");
    devices.push_back(
        {fields("group"), fields("hostname"), fields("pid"), gpu.empty() ? std::to_string(devices.size()) : gpu});
  }
  const auto factor = [&](const char* key) {
    return static_cast<int>(std::clamp<std::int64_t>(config[key].integer(), 1, 1024));
  };
  set_shape(test.rows, devices, factor("nthreads") * factor("ngpus"));
  if (factor("aggregated_iterations") > 1) test.unfit = is_aggregated;
  if (report["out_of_bounds"]["count"].number() > 0) test.fault = has_wrong_results;
  // A test that fails closes its JSON properly, with an end time but no summary.
  if (!report["end_time"].is_null() && report["out_of_bounds"].is_null() && test.fault.empty()) test.fault = cut_off;
  return {};
}

/// An array of what the text holds: one document, an array of them, or one on each line.
Expected<Json> records_in(std::string_view text) {
  auto whole = Json::parse(text);
  if (whole && whole->kind() == Json::Kind::array) return whole;
  Json records = Json::array();
  if (whole) {
    records.push(std::move(*whole));
    return records;
  }
  for (const auto line : split(text, '\n')) {
    if (trim(line).empty()) continue;
    auto record = Json::parse(line);
    if (!record) return whole;
    records.push(std::move(*record));
  }
  return records;
}

}  // namespace

Expected<void> read_json_layout(std::string_view text, const std::string& path, const std::string& collective,
                                SweepFile& file) {
  constexpr std::size_t most_json_bytes = std::size_t{16} << 20;
  if (text.size() > most_json_bytes) {
    return fail(fmt::format("the JSON is larger than the limit of {}", format_bytes(most_json_bytes)),
                "split it into several files", path);
  }
  const auto records = records_in(text);
  SweepTest halves{path};
  if (!records) halves.fault = records.error().message;
  bool awaits_in_place = false;
  for (std::size_t i = 0; records && i < records->items().size(); ++i) {
    const Json& record = records->items()[i];
    const bool is_report = !record["results"].is_null() || !record["args"].is_null();
    if (!is_report && record["size"].is_null() && i == 0) return {};
    if (is_report) file.tests.push_back({path});
    const auto added = is_report ? read_report(record, collective, file.tests.back())
                                 : add_half(fields_of(record), halves, awaits_in_place);
    if (!added)
      return fail(added.error().message, added.error().hint,
                  is_report ? path : fmt::format("{}: record {}", path, i + 1));
  }
  if (!halves.rows.empty() || !halves.fault.empty()) file.tests.push_back(std::move(halves));
  return {};
}

bool is_sweep_csv(std::string_view text) {
  const CsvReader csv(text, "collective");
  return csv.has("size_bytes") || (csv.has("size") && csv.has("time"));
}

Expected<void> read_csv_layout(std::string_view text, const std::string& path, SweepFile& file) {
  CsvReader csv(text, "collective");
  const Fields fields = [&csv](std::string_view name) { return csv.with_decimal_point(name); };
  const auto place = [&] { return fmt::format("{}:{}", path, csv.line()); };
  SweepTest test{path};
  for (bool awaits_in_place = false; csv.next();) {
    if (!csv.is_whole() && csv.is_unended()) {
      test.fault = "it was cut off inside its last row";
      break;
    }
    if (!csv.is_whole()) {
      return fail(fmt::format("the row does not have the header's {} cells", csv.header().size()),
                  "write numbers with a decimal point, and no separators inside them", place());
    }
    const auto added =
        csv.has("size_bytes") ? add_optimiser_row(fields, test) : add_half(fields, test, awaits_in_place);
    if (!added) return fail(added.error().message, added.error().hint, place());
    if (csv.mixes_decimal_marks())
      return fail("the numbers have both points and commas", "save them with no grouping of thousands", place());
    if (test.rows.size() > most_sweep_rows) return too_many_rows(place());
  }
  file.tests.push_back(std::move(test));
  return {};
}

}  // namespace shunter
