#include "megatron/flag_table.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "megatron/python_values.hpp"

namespace shunter {
namespace {

using Action = MegatronFlag::Action;
using Type = MegatronFlag::Type;

constexpr std::string_view built_in_text =
#include "data/megatron-flags.json.inc"
    ;

constexpr std::array<std::string_view, 9> action_names{
    "store", "store_true", "store_false", "store_const", "boolean_optional", "append", "extend", "count", "help"};

/// The exporter gives no type for a converter of a fork's own, so its text stays as it is.
Expected<Type> type_named(std::string_view name) {
  if (name == "int") return Type::integer;
  if (name == "float") return Type::number;
  if (name == "bool") return Type::boolean;
  if (name == "int_tuple") return Type::int_tuple;
  if (name == "int_or_list_expression") return Type::int_or_list;
  if (name.empty() || name == "str" || name == "enum_name" || name == "cuda_graph_module") return Type::text;
  return fail(fmt::format("unknown type '{}'", excerpt(name, 40)));
}

Expected<void> read_count(MegatronFlag& flag, const Json& nargs) {
  if (flag.action != Action::store && flag.action != Action::append && flag.action != Action::extend) {
    flag.fewest = flag.most = 0;
  } else if (nargs.kind() == Json::Kind::integer && nargs.integer() >= 0 && nargs.integer() < MegatronFlag::unlimited) {
    flag.fewest = flag.most = static_cast<int>(nargs.integer());
    flag.is_list = true;
  } else if (nargs.text() == "+" || nargs.text() == "*" || nargs.text() == "...") {
    flag.fewest = nargs.text() == "+" ? 1 : 0;
    flag.most = MegatronFlag::unlimited;
    flag.is_list = true;
  } else if (nargs.text() == "?") {
    flag.fewest = 0;
  } else if (!nargs.is_null()) {
    return fail("its nargs is not a count, ?, * or +");
  }
  return {};
}

Expected<MegatronFlag> read_flag(const Json& entry) {
  MegatronFlag flag{{}, entry["dest"].text()};
  for (const auto& option : entry["options"].items()) {
    if (option.text().size() < 2 || option.text().front() != '-') return fail("an option must begin with a dash");
    flag.spellings.push_back(option.text());
  }
  if (flag.spellings.empty() || flag.dest.empty()) return fail("it needs options and a dest");
  if (const Json& action = entry["action"]; !action.is_null()) {
    const auto* found = std::find(action_names.begin(), action_names.end(), action.text());
    if (found == action_names.end()) return fail(fmt::format("unknown action '{}'", excerpt(action.text(), 40)));
    flag.action = static_cast<Action>(found - action_names.begin());
  }
  SHUNTER_TRY(flag.type, type_named(lower(trim(entry["type"].text()))));
  SHUNTER_CHECK(read_count(flag, entry["nargs"]));
  flag.is_required = entry["required"].is_true();
  flag.choices = entry["choices"].items();
  flag.default_value = entry["default"];
  flag.constant = entry["const"];
  // As argparse does, and for "inf", which JSON has no number for.
  const std::string& text = entry["default"].text();
  if (flag.type == Type::integer && python_int(text)) flag.default_value = python_int(text);
  if (flag.type == Type::number && python_float(text)) flag.default_value = python_float(text);
  return flag;
}

std::string version_of(const Json& document, const std::string& path) {
  const std::string& source = document["source"].text();
  const std::string name = excerpt(base_name(source.empty() ? path : source), 60);
  const std::string& commit = document["commit"].text();
  return commit.empty() ? name : fmt::format("{} {}", name, excerpt(commit.substr(0, 10), 10));
}

}  // namespace

std::shared_ptr<const FlagTable> FlagTable::built_in() {
  static const auto table = parse(built_in_text, "megatron-flags.json").value();
  return table;
}

Expected<std::shared_ptr<const FlagTable>> FlagTable::read(const std::string& path) {
  constexpr std::size_t largest_file = 4 << 20;
  SHUNTER_TRY(const std::string text, read_text_file(path, largest_file));
  return parse(text, path);
}

Expected<std::shared_ptr<const FlagTable>> FlagTable::parse(std::string_view text, const std::string& path) {
  const std::string remake = "write it with shunter-export-flags";
  const auto document = Json::parse(text);
  if (!document) return fail(document.error().message, remake, path);
  const Json& entries = (*document)["flags"];
  if (entries.kind() != Json::Kind::array || entries.items().empty())
    return fail("the flag table has no list of flags", remake, path);

  auto table = std::make_shared<FlagTable>();
  table->version_ = version_of(*document, path);
  table->allows_abbreviations_ = (*document)["allow_abbrev"].is_true();
  table->flags_.reserve(entries.items().size());  // the maps point into it
  for (const auto& entry : entries.items()) {
    auto read = read_flag(entry);
    if (!read) return fail(fmt::format("flag {}: {}", table->flags_.size() + 1, read.error().message), remake, path);
    const MegatronFlag& flag = table->flags_.emplace_back(std::move(*read));
    for (const auto& spelling : flag.spellings) table->by_spelling_[spelling] = &flag;
    table->by_dest_.emplace(flag.dest, &flag);
  }
  return table;
}

const MegatronFlag* FlagTable::find(std::string_view spelling) const {
  const auto found = by_spelling_.find(spelling);
  return found == by_spelling_.end() ? nullptr : found->second;
}

const MegatronFlag* FlagTable::find_dest(std::string_view dest) const {
  const auto found = by_dest_.find(dest);
  return found == by_dest_.end() ? nullptr : found->second;
}

Strings FlagTable::spellings() const {
  Strings all;
  for (const auto& flag : flags_) all.insert(all.end(), flag.spellings.begin(), flag.spellings.end());
  return all;
}

}  // namespace shunter
