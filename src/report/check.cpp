#include "report/check.hpp"

#include <algorithm>

#include "base/table.hpp"
#include "report/console.hpp"
#include "report/memory.hpp"
#include "rules/evaluator.hpp"

namespace shunter {
namespace {

std::string paragraph(std::string_view label, Hue hue, std::string_view text, bool colour) {
  return wrapped(text, highlighted(label, hue, colour) + " ", "  ");
}

/// Breaks lines between the flags, not between a flag and its value.
std::string values_text(std::string_view values) {
  constexpr std::size_t longest_unbroken = 70;
  Strings items;
  for (const auto piece : split(values, ',')) {
    const bool is_item = piece.size() < longest_unbroken && (items.empty() || piece.starts_with(' '));
    items.push_back(is_item ? fmt::format(" {}", replace_all(trim(piece), " ", "\x01")) : std::string(piece));
  }
  return replace_all(wrapped(join(items, ","), "  here: ", "        "), "\x01", " ");
}

std::string problem_text(const CheckProblem& problem, bool colour) {
  const std::string message = excerpt(problem.message, 2000);
  const auto values = message.ends_with('.') ? message.find(" Here: ") : std::string::npos;
  std::string text = paragraph(problem.is_warning ? "warning:" : "error:", problem.is_warning ? Hue::yellow : Hue::red,
                               message.substr(0, values), colour);
  if (values != std::string::npos) text += values_text(message.substr(values + 7, message.size() - values - 8));
  if (!problem.fix.empty()) text += wrapped(excerpt(problem.fix, 2000), "  fix:  ", "        ");
  return text + fmt::format("  rule: {}\n", excerpt(problem.rule, 200));
}

std::string correction_text(const CheckCorrection& correction, bool colour) {
  const std::string given = correction.flag.empty()
                                ? fmt::format("{} = {}", correction.dest, excerpt(show_value(correction.before), 60))
                                : correction.flag;
  return paragraph("notice:", Hue::cyan,
                   fmt::format("{} is overridden: {} becomes {}. {}", given, correction.dest,
                               excerpt(show_value(correction.after), 60), excerpt(correction.because, 2000)),
                   colour);
}

std::string verdict_text(const CheckReport& report, bool colour) {
  const auto warnings = static_cast<std::size_t>(
      std::count_if(report.problems.begin(), report.problems.end(), [](const auto& each) { return each.is_warning; }));
  Strings facts;
  if (report.is_rejected()) facts.push_back(counted(report.problems.size() - warnings, "error"));
  if (warnings > 0) facts.push_back(counted(warnings, "warning"));
  for (const auto& [key, words] :
       {std::pair("data_parallel_size", "data-parallel size"), std::pair("global_batch_size", "global batch")}) {
    if (!report.is_rejected() && !report.derived[key].is_null())
      facts.push_back(fmt::format("{} {}", words, show_value(report.derived[key])));
  }
  return paragraph(report.is_rejected() ? "REJECT" : "ACCEPT", report.is_rejected() ? Hue::red : Hue::green,
                   fmt::format("for {}{}{}", report.version, facts.empty() ? "" : ": ", join(facts, ", ")), colour);
}

}  // namespace

Json check_json(const CheckReport& report) {
  Json problems = Json::array();
  for (const auto& problem : report.problems) {
    problems.push(Json::object({{"rule", problem.rule},
                                {"severity", problem.is_warning ? "warning" : "error"},
                                {"flags", problem.flags},
                                {"message", problem.message},
                                {"fix", problem.fix}}));
  }
  Json changed = Json::object();
  Json corrections = Json::array();
  for (const auto& correction : report.corrections) {
    if (!correction.is_minor) changed.set(correction.dest, correction.after);
    corrections.push(Json::object({{"dest", correction.dest},
                                   {"before", correction.before},
                                   {"after", correction.after},
                                   {"given", correction.is_given},
                                   {"rule", correction.rule},
                                   {"because", correction.because}}));
  }
  Json document = Json::object({{"verdict", report.is_rejected() ? "reject" : "accept"},
                                {"version", report.version},
                                {"problems", problems},
                                {"changed", changed},
                                {"corrections", corrections},
                                {"derived", report.derived},
                                {"memory", report.memory ? memory_json(*report.memory) : Json()},
                                {"notes", report.notes}});
  if (report.suggestions) document.set("suggestions", layouts_json(*report.suggestions));
  return document;
}

std::string check_findings_text(const CheckReport& report, bool colour) {
  std::string text;
  for (const bool warnings : {false, true}) {
    for (const auto& problem : report.problems) {
      if (problem.is_warning == warnings) text += problem_text(problem, colour);
    }
  }
  for (const auto& correction : report.corrections) {
    if (correction.is_given) text += correction_text(correction, colour);
  }
  return text;
}

std::string check_text(const CheckReport& report, bool colour) {
  std::string text;
  for (const auto& part :
       {report.memory && (report.gpu != nullptr || !report.is_rejected()) ? memory_text(*report.memory, report.gpu)
                                                                          : "",
        report.suggestions ? layouts_text(*report.suggestions, *report.gpu) : "",
        check_findings_text(report, colour)}) {
    if (!part.empty()) text += fmt::format("{}\n", part);
  }
  for (const auto& note : report.notes) text += wrapped(excerpt(note, 2000));
  return text + verdict_text(report, colour);
}

}  // namespace shunter
