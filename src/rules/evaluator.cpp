#include "rules/evaluator.hpp"

#include "rules/expression.hpp"
#include "rules/lua_library.hpp"
#include "rules/sandbox.hpp"

namespace shunter {

Evaluator::Evaluator() : sandbox_(std::make_unique<Sandbox>()) { define_helpers(*this); }

Evaluator::~Evaluator() = default;

void Evaluator::define(const std::string& name, Function function) { sandbox_->define(name, std::move(function)); }

Answer<Json> Evaluator::value(const std::string& expression, Facts& facts, Reads* reads) {
  return sandbox_->value(expression, facts, reads);
}

Answer<bool> Evaluator::condition(const std::string& expression, Facts& facts, Reads* reads) {
  SHUNTER_TRY(const Json result, value(expression, facts, reads));
  if (result.kind() == Json::Kind::boolean) return result.is_true();
  return tl::make_unexpected(Fault{Fault::Kind::values,
                                   fmt::format("it gives {}, not a boolean (true or false)",
                                               result.is_null() ? "nil" : excerpt(trim(result.line()), 60)),
                                   "compare the value, as in: vars.fsdp == true"});
}

std::string Evaluator::fill(std::string_view text, Facts& facts) {
  std::string filled;
  bool is_expression = false;
  for (const auto piece : template_pieces(text)) {
    if (!is_expression) {
      filled += piece;
    } else if (const auto answer = value(std::string(piece), facts)) {
      filled += show_value(*answer);
    } else {
      filled += answer.error().kind == Fault::Kind::broken ? fmt::format("{{{{{}}}}}", piece) : "?";
    }
    is_expression = !is_expression;
  }
  return filled;
}

Answer<void> Evaluator::validate(const std::string& expression, Facts& facts) {
  SHUNTER_CHECK(sandbox_->compile(expression));
  const bool has_locals = has_function(expression);
  for (const auto& name : names_in_expression(expression)) {
    if (sandbox_->is_in_library(name.substr(0, name.find('.')))) continue;
    for (auto dot = name.find('.');; dot = name.find('.', dot + 1)) {
      const std::string key = name.substr(0, dot);
      const Fact::State state = facts.find(key).state;
      if (state == Fact::State::undeclared && (!has_locals || contains(key, ".")))
        return tl::make_unexpected(undeclared(key, facts));
      if (state != Fact::State::table || dot == std::string::npos) break;
    }
  }
  return {};
}

std::string show_value(const Json& value) {
  if (value.is_null()) return "unset";
  if (value.kind() == Json::Kind::text) return value.text().empty() ? "''" : excerpt(value.text(), 400);
  if (value.kind() == Json::Kind::number) return fmt::format("{}", value.number());
  if (value.kind() != Json::Kind::array) return excerpt(trim(value.line()), 400);
  Strings items;
  for (const auto& item : value.items()) items.push_back(show_value(item));
  return items.empty() ? "none" : excerpt(join(items, ", "), 400);
}

std::string show_reads(const Reads& reads) {
  Strings parts;
  for (const auto& read : reads) parts.push_back(fmt::format("{} = {}", read.key, show_value(read.value)));
  return join(parts, ", ");
}

}  // namespace shunter
