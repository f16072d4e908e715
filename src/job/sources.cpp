#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "job/interpolate.hpp"
#include "job/layers.hpp"
#include "job/schema.hpp"
#include "rules/expression.hpp"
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
      if (source_.refused_keys.size() > most_errors) {
        source_.errors.push_back(too_many_errors(place));
        source_.is_readable = false;
        break;
      }
      // The keys of one unknown table are one mistake.
      if (!source_.errors.empty() && source_.errors.back().message == added.error().message) continue;
      if (added.error().place.empty()) added.error().place = place;
      source_.errors.push_back(std::move(added.error()));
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
    if (entry.key == "variant" || entry.key.starts_with("variant.")) return add_variants(entry);
    if (entry.key == "partitions" || entry.key.starts_with("partitions.")) return add_to_partition(entry, place);
    if (entry.key.starts_with(matrix)) {
      if (in_site) return fail("a matrix belongs in the job file");
      if (entry.key == "matrix.exclude") return add_exclusions(entry.value);
      return add_axis(entry.key.substr(matrix.size()), entry.value, place);
    }
    if (entry.value.kind == Value::Kind::table && is_table_key(entry.key)) {
      const bool is_metric = entry.key.starts_with("metrics.") && split(entry.key, '.').size() == 2;
      if (is_metric)
        return fail(fmt::format("[{}] has no pattern", entry.key),
                    R"(add one with the number in a group: pattern = 'loss: (\S+)')");
      return {};
    }
    SHUNTER_TRY(Setting setting, make_setting(entry.key, std::move(entry.value), place));
    source_.settings.emplace_back(entry.key, std::move(setting));
    return {};
  }

  [[nodiscard]] std::string place_of(const Value& item) const { return fmt::format("{}:{}", source_.path, item.line); }

  Expected<Setting> make_setting(const std::string& key, Value given, const std::string& place) {
    const bool in_site = layer_ == Layer::site;
    SHUNTER_TRY(const KeySpec* spec, find_key(key));
    if (spec->home == (in_site ? KeyHome::job : KeyHome::site)) {
      return fail(fmt::format("'{}' belongs in the {} file", key, in_site ? "job" : "site"),
                  in_site ? "a site file describes the machine" : "name that file with --site");
    }
    SHUNTER_TRY(Value value, conform(*spec, key, std::move(given), false));
    if (is_path_key(key)) anchor_paths(value, in_site ? "${site_dir}" : "${job_dir}");
    return Setting{std::move(value), layer_, place, in_site ? "set by the site" : "set by the job", ++position_};
  }

  Expected<void> add_to_partition(TomlEntry& entry, const std::string& place) {
    if (layer_ != Layer::site)
      return fail("[partitions] belongs in the site file", "a job chooses one with slurm.partition");
    const auto parts = split(entry.key, '.');
    const bool is_table = entry.value.kind == Value::Kind::table;
    if (parts.size() < 3 && !is_table)
      return fail("a partition is a table", "write [partitions.NAME] and its keys below");
    if (parts.size() < 2) return {};
    auto& all = source_.partitions;
    const auto [known, is_new] = partition_numbers_.emplace(parts[1], all.size());
    if (is_new) all.push_back({known->first, place});
    Partition& partition = all[known->second];
    if (parts.size() == 2) return {};
    const std::string key = entry.key.substr(parts[0].size() + parts[1].size() + 2);
    if (is_table && is_table_key(key)) return {};
    if (key == "slurm.partition") return fail("the table's name is the partition's name", "remove this key");
    SHUNTER_TRY(Setting setting, make_setting(key, std::move(entry.value), place));
    setting.because = "set for partition " + partition.name;
    partition.settings.emplace_back(key, std::move(setting));
    return {};
  }

  Expected<void> add_exclusions(const Value& list) {
    const auto wrong = [] {
      return fail("matrix.exclude must be a list of conditions or tables",
                  R"(write it like ['vars.size == "70b" and resources.nodes < 8', { "vars.size" = "405b" }])");
    };
    if (list.kind != Value::Kind::list) return wrong();
    for (const auto& item : list.items) {
      if (item.kind == Value::Kind::text ? trim(item.text).empty()
                                         : item.kind != Value::Kind::table || item.items.empty())
        return wrong();
      Exclusion exclusion{{item.text, place_of(item)}};
      for (const auto& member : item.items) {
        SHUNTER_TRY(Setting setting, make_setting(member.key, member, ""));
        exclusion.values.emplace_back(member.key, std::move(setting.value));
      }
      source_.exclusions.push_back(std::move(exclusion));
    }
    return {};
  }

  Expected<void> add_variants(const TomlEntry& entry) {
    if (layer_ == Layer::site)
      return fail("a variant belongs in the job file", "a site can do the same with a rule file");
    if (entry.key != "variant" || entry.value.kind != Value::Kind::list)
      return fail("variants are a list of tables", "begin each with [[variant]], in double brackets");
    for (const auto& table : entry.value.items) {
      Variant variant{{"", place_of(table)}};
      const std::size_t errors_before = source_.errors.size();
      for (const auto& member : table.items) {
        if (auto added = add_to_variant(variant, member); !added)
          source_.errors.emplace_back(std::move(added.error())).place = place_of(member);
      }
      if (source_.errors.size() > errors_before) continue;
      if (variant.when.expression.empty()) {
        source_.errors.push_back({"the variant has no condition", "add one: when = 'vars.fsdp'", variant.when.origin});
        continue;
      }
      for (auto& [key, setting] : variant.set) setting.because = "the variant for " + one_line(variant.when.expression);
      source_.variants.push_back(std::move(variant));
    }
    return {};
  }

  Expected<void> add_to_variant(Variant& variant, const Value& member) {
    if (member.key == "when") {
      if (member.kind != Value::Kind::text)
        return fail("when must be a condition in quotes", "write it like when = 'vars.fsdp'");
      variant.when = {std::string(trim(member.text)), place_of(member)};
    } else if (member.key.starts_with("set.")) {
      const std::string key = member.key.substr(4);
      SHUNTER_TRY(Setting setting, make_setting(key, member, place_of(member)));
      setting.layer = Layer::variant;
      variant.set.emplace_back(key, std::move(setting));
    } else if (member.key == "unset") {
      SHUNTER_TRY(const Value keys, conform({"unset", KeyType::texts}, "unset", member, false));
      for (const auto& key : keys.items) {
        if (!is_table_key(key.text)) SHUNTER_CHECK(find_key(key.text));
        variant.unset.push_back(key.text);
      }
    } else if (member.key != "set" || member.kind != Value::Kind::table) {
      return fail(fmt::format("unknown key '{}' in [[variant]]", excerpt(member.key, 60)),
                  R"(a variant has when = 'CONDITION', set = { "KEY" = VALUE } and unset = ["KEY"])");
    }
    return {};
  }

  Expected<void> add_axis(const std::string& key, const Value& values, const std::string& place) {
    SHUNTER_TRY(const KeySpec* spec, find_key(key));
    if (values.kind != Value::Kind::list || values.items.empty()) {
      return fail(fmt::format("the matrix needs a list of values for {}", key),
                  fmt::format(R"(write it like "{}" = [A, B])", key));
    }
    if (is_secret_name(key.substr(key.rfind('.') + 1)) && key.starts_with("env."))
      return fail(fmt::format("{} is a secret, and a matrix would put its values into the cases' names", key),
                  "set it under [env]");
    Axis axis{key, {}};
    ++position_;
    for (const auto& item : values.items) {
      SHUNTER_TRY(Value value, conform(*spec, key, item, false));
      if (is_path_key(key)) anchor_paths(value, "${job_dir}");
      axis.values.push_back({std::move(value), Layer::matrix, place, "this case's value in the matrix", position_});
    }
    source_.matrix.push_back(std::move(axis));
    return {};
  }

  Source source_;
  Layer layer_;
  std::set<std::string> seen_;
  std::map<std::string, std::size_t> partition_numbers_;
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

Error too_many_errors(const std::string& place) {
  return {fmt::format("there are more than the limit of {} problems", most_errors), "correct these, and try again",
          place};
}

void cut_to_most_errors(Errors& errors) {
  if (errors.size() <= most_errors) return;
  errors[most_errors] = too_many_errors(errors[most_errors].place);
  errors.resize(most_errors + 1);
}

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
