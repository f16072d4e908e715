#include "report/stack_text.hpp"

#include <algorithm>

#include "base/table.hpp"

namespace shunter {
namespace {

/// Written directly, as a whole tree has 60,000 dependencies.
void append_member(std::string_view lead, const std::string& value, std::string& text) {
  text += lead;
  if (value == unknown_text) {
    text += "null";
  } else if (std::all_of(value.begin(), value.end(),
                         [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    text.append(1, '"').append(value).append(1, '"');
  } else {
    text += trim(Json(value).line());
  }
}

void append_spec(const ModuleSpec& spec, std::string& text) {
  append_member(R"("name":)", spec.name, text);
  append_member(R"(,"version":)", spec.version, text);
  append_member(R"(,"versionsuffix":)", spec.suffix, text);
  append_member(R"(,"toolchain":{"name":)", spec.toolchain.name, text);
  append_member(R"(,"version":)", spec.toolchain.version, text);
  text += '}';
}

void append_dependencies(const Easyconfig& build, bool build_only, std::string& text) {
  text += build_only ? R"(,"builddependencies":)" : R"(,"dependencies":)";
  if (build_only ? build.has_unknown_build_list : build.has_unknown_run_list) {
    text += "null";
    return;
  }
  text += '[';
  for (const auto& each : build.dependencies) {
    if (each.is_build_only != build_only) continue;
    text += text.back() == '[' ? "{" : ",{";
    append_spec(each, text);
    if (each.file != nullptr) append_member(R"(,"file":)", each.file->file, text);
    if (each.file == nullptr) text += R"(,"file":null)";
    if (each.is_module_only) text += R"(,"installed":true)";
    text += each.is_external ? R"(,"external":true})" : "}";
  }
  text += ']';
}

/// The suffix without what the table shows elsewhere.
std::string short_suffix(const Easyconfig& build, const BaseCoverage& row) {
  std::string suffix = build.suffix + "-";
  for (const auto& piece :
       {fmt::format("-CUDA-{}-", row.cuda), fmt::format("-{}-{}-", row.base->name, row.base->version)})
    suffix = replace_all(suffix, piece, "-");
  return suffix.substr(0, suffix.size() - 1);
}

Json names_of(const std::vector<const Easyconfig*>& files) {
  Json names = Json::array();
  for (const Easyconfig* each : files) names.push(each->file_name());
  return names;
}

}  // namespace

void append_json_line(const Easyconfig& build, std::string& text) {
  append_member(R"({"file":)", build.file, text);
  text += ',';
  append_spec(build, text);
  append_dependencies(build, false, text);
  append_dependencies(build, true, text);
  if (build.is_unordered) text += R"(,"unordered":true)";
  if (!build.arch.empty()) append_member(R"(,"arch":)", build.arch, text);
  if (!build.unknowns.empty()) {
    Json unknowns = Json::array();
    for (const auto& each : build.unknowns) {
      unknowns.push(Json::object({{"parameter", each.parameter},
                                  {"line", each.line > 0 ? Json(each.line) : Json()},
                                  {"reason", each.reason}}));
    }
    text.append(R"(,"unknown":)").append(trim(unknowns.line()));
  }
  text += "}\n";
}

std::string gaps_text(const std::vector<BaseCoverage>& rows, const std::string& addon, const std::string& base,
                      const std::optional<Strings>& module_folders) {
  if (rows.empty()) return fmt::format("No build of {} passes the filters.\n", base);
  std::vector<Strings> table{{"toolchain", "CUDA", base, addon}};
  Strings group;
  std::size_t lacking = 0;
  for (const auto& row : rows) {
    Strings cells{excerpt(row.base->toolchain.label(), 200), row.cuda.empty() ? "-" : excerpt(row.cuda, 200)};
    if (std::exchange(group, cells) == cells) cells = {"", ""};
    cells.push_back(excerpt(row.base->version + short_suffix(*row.base, row), 200));
    cells.emplace_back("LACKING");
    lacking += row.covered_by.empty() ? 1 : 0;
    if (row.covered_by.empty()) table.push_back(cells);
    for (const Easyconfig* each : row.covered_by) {
      const std::string suffix = short_suffix(*each, row);
      cells.back() = excerpt(each->version + (suffix == short_suffix(*row.base, row) ? "" : suffix), 200);
      if (module_folders && !has_module(*module_folders, each->name, each->module_version()))
        cells.back() += " (not installed)";
      table.push_back(std::exchange(cells, {"", "", "", ""}));
    }
  }
  return format_table(table) + "\n" +
         wrapped(fmt::format("{} of {}: {} covered by {}, {} lacking", counted(rows.size(), "build"), base,
                             rows.size() - lacking, addon, lacking));
}

Json gaps_json(const std::vector<BaseCoverage>& rows) {
  Strings covered;
  Strings lacking;
  Json builds = Json::array();
  for (const auto& row : rows) {
    (row.covered_by.empty() ? lacking : covered).push_back(row.base->file_name());
    builds.push(Json::object({{"file", row.base->file_name()},
                              {"toolchain", row.base->toolchain.label()},
                              {"cuda", row.cuda.empty() ? Json() : Json(row.cuda)},
                              {"covered_by", names_of(row.covered_by)}}));
  }
  std::sort(covered.begin(), covered.end());
  std::sort(lacking.begin(), lacking.end());
  return Json::object({{"covered", covered}, {"lacking", lacking}, {"builds", builds}});
}

std::string derivations_text(const std::vector<Derivation>& all, const std::string& folder) {
  std::string text;
  std::size_t written = 0;
  const auto add = [&](std::string_view label, const Strings& lines) {
    for (const auto& line : lines)
      text += wrapped(excerpt(line, 600), fmt::format("  {:9}", std::exchange(label, "")), std::string(13, ' '));
  };
  for (const auto& each : all) {
    if (!each.refusal.empty()) continue;
    ++written;
    text += fmt::format("wrote {}\n", excerpt(each.file_name, 250));
    add("for", {each.base_file});
    add("layout", {each.layout_from});
    if (each.version_from != each.layout_from) add("sources", {each.version_from});
    add("changed", each.changes);
    add("review", each.to_review);
    text += '\n';
  }
  for (const auto& each : all) {
    if (!each.refusal.empty())
      text += fmt::format("refused for {}\n{}\n", excerpt(each.base_file, 250),
                          wrapped(excerpt(each.refusal, 600), "  ", "  "));
  }
  if (all.empty()) return "No build is lacking; nothing was written.\n";
  return text + fmt::format("{} written to {}, {} refused\n", counted(written, "file"), folder, all.size() - written);
}

Json derivations_json(const std::vector<Derivation>& all) {
  Json written = Json::array();
  Json refused = Json::array();
  for (const auto& each : all) {
    if (!each.refusal.empty()) {
      refused.push(Json::object({{"base", each.base_file}, {"reason", each.refusal}}));
      continue;
    }
    written.push(Json::object({{"file", each.file_name},
                               {"base", each.base_file},
                               {"layout_from", each.layout_from},
                               {"sources_from", each.version_from},
                               {"changes", each.changes},
                               {"review", each.to_review}}));
  }
  return Json::object({{"written", written}, {"refused", refused}});
}

}  // namespace shunter
