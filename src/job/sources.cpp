#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "job/layers.hpp"
#include "job/schema.hpp"
#include "rules/toml_file.hpp"

namespace shunter {
namespace {

constexpr std::size_t largest_file = 4 << 20;

/// Turns one file's entries into settings, keeping every problem.
class FileReader {
 public:
  FileReader(const std::string& path, Layer layer) : source_{path}, layer_(layer) {}

  Source read(std::string_view text) && {
    auto entries = parse_toml(text, source_.path);
    if (!entries) return {.path = source_.path, .errors = {entries.error()}, .is_readable = false};
    for (auto& entry : *entries) {
      const std::string place = fmt::format("{}:{}", source_.path, entry.line);
      auto added = add(entry, place);
      if (added) continue;
      source_.refused_keys.push_back(entry.key);
      // The keys of one unknown table are one mistake.
      if (!source_.errors.empty() && source_.errors.back().message == added.error().message) continue;
      source_.errors.emplace_back(std::move(added.error())).place = place;
    }
    return std::move(source_);
  }

 private:
  Expected<void> add(TomlEntry& entry, const std::string& place) {
    constexpr std::string_view matrix = "matrix.";
    const bool in_site = layer_ == Layer::site;
    if (!seen_.insert(entry.key).second)
      return fail(fmt::format("'{}' is set twice", entry.key), "a quoted dotted key is the same as the nested one");
    if (in_site && (entry.key == "name" || entry.key == "description")) entry.key.insert(0, "site.");
    if (entry.key == "matrix" && entry.value.kind == Value::Kind::table) return {};
    if (entry.key == "matrix") return fail("'matrix' is a table, not a value", "write [matrix] and its keys below");
    if (entry.key.starts_with(matrix)) {
      if (in_site) return fail("a matrix belongs in the job file");
      return add_axis(entry.key.substr(matrix.size()), entry.value, place);
    }
    if (entry.value.kind == Value::Kind::table && is_table_key(entry.key)) {
      const bool is_metric = entry.key.starts_with("metrics.") && split(entry.key, '.').size() == 2;
      if (is_metric)
        return fail(fmt::format("[{}] has no pattern", entry.key),
                    R"(add one with the number in a group: pattern = 'loss: (\S+)')");
      return {};
    }
    SHUNTER_TRY(const KeySpec* spec, find_key(entry.key));
    if (spec->home == (in_site ? KeyHome::job : KeyHome::site)) {
      return fail(fmt::format("'{}' belongs in the {} file", entry.key, in_site ? "job" : "site"),
                  in_site ? "a site file describes the machine" : "name that file with --site");
    }
    SHUNTER_TRY(Value value, conform(*spec, entry.key, std::move(entry.value), false));
    source_.settings.emplace_back(entry.key, Setting{std::move(value), layer_, place,
                                                     in_site ? "set by the site" : "set by the job", ++position_});
    return {};
  }

  Expected<void> add_axis(const std::string& key, const Value& values, const std::string& place) {
    SHUNTER_TRY(const KeySpec* spec, find_key(key));
    if (values.kind != Value::Kind::list || values.items.empty()) {
      return fail(fmt::format("the matrix needs a list of values for {}", key),
                  fmt::format(R"(write it like "{}" = [A, B])", key));
    }
    Axis axis{key, {}};
    ++position_;
    for (const auto& item : values.items) {
      SHUNTER_TRY(Value value, conform(*spec, key, item, false));
      axis.values.push_back({std::move(value), Layer::matrix, place, "this case's value in the matrix", position_});
    }
    source_.matrix.push_back(std::move(axis));
    return {};
  }

  Source source_;
  Layer layer_;
  std::set<std::string> seen_;
  int position_ = 0;
};

Source read_with(const std::string& path, Source (*parse)(std::string_view, const std::string&)) {
  const auto text = read_text_file(path, largest_file);
  if (text) return parse(*text, path);
  Error error = text.error();
  if (is_directory(path)) {
    error.hint =
        path_exists(path + "/job.toml") ? fmt::format("did you mean '{}/job.toml'?", path) : "name a .toml file";
  } else if (!path_exists(path)) {
    error.hint = suggest(base_name(path), list_directory(parent_path(path)), "check the path");
  }
  return {.path = path, .errors = {error}, .is_readable = false};
}

Expected<void> add_option(Source& source, const std::string& assignment) {
  const auto equals = assignment.find('=');
  if (equals == std::string::npos)
    return fail(fmt::format("'{}' is not KEY=VALUE", excerpt(assignment, 60)), "write it like --set resources.nodes=2");
  const std::string key = replace_all(trim(std::string_view(assignment).substr(0, equals)), "\"", "");
  if (key.starts_with("matrix."))
    return fail("the matrix itself cannot be set",
                fmt::format("to pick one value, write --set {}=VALUE", key.substr(7)));
  SHUNTER_TRY(const KeySpec* spec, find_key(key));
  SHUNTER_TRY(Value value, value_from_option(*spec, key, std::string_view(assignment).substr(equals + 1)));
  constexpr int after_any_file = 1 << 24;
  const int position = after_any_file + static_cast<int>(source.settings.size());
  source.settings.emplace_back(
      key, Setting{std::move(value), Layer::option, "--set " + key, "set on the command line", position});
  return {};
}

}  // namespace

Source parse_job(std::string_view text, const std::string& path) { return FileReader(path, Layer::job).read(text); }

Source parse_site(std::string_view text, const std::string& path) {
  Source site = FileReader(path, Layer::site).read(text);
  if (std::none_of(site.settings.begin(), site.settings.end(),
                   [](const auto& entry) { return entry.first == "site.name"; })) {
    const std::string_view file = base_name(path);
    site.settings.emplace_back("site.name", Setting{Value::of_text(std::string(file.substr(0, file.rfind('.')))),
                                                    Layer::site, path, "the site file's name"});
  }
  return site;
}

Source read_job_file(const std::string& path) { return read_with(path, parse_job); }

Source read_site_file(const std::string& path) { return read_with(path, parse_site); }

Source parse_options(const Strings& assignments) {
  Source source;
  for (const auto& assignment : assignments) {
    auto added = add_option(source, assignment);
    if (!added)
      source.errors.emplace_back(std::move(added.error())).place =
          "--set " + excerpt(assignment.substr(0, assignment.find('=')), 60);
  }
  return source;
}

}  // namespace shunter
