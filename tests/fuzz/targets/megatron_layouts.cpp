#include "fuzz.hpp"
#include "megatron/layer_pattern.hpp"
#include "megatron/python_values.hpp"

// Pipeline layouts, and the Python expressions that say which layers have experts.
void shunter::fuzz(std::string_view text) {
  const Strings stages = layout_stages(text);
  if (!stages.empty()) require(layout_stages(join(stages, "|")) == stages, "a layout that is written out reads back");
  layer_switches(text);

  python_int_tuple(text);
  if (const auto integer = python_int(text)) require(python_float(text).has_value(), "an int is a float too");
  const auto value = python_int_or_list(text);
  if (!value) return;
  require(value->items().size() <= longest_python_list, "a list is within the limit");
  if (value->items().size() < 1000) require(python_int_or_list(trim(value->line())) == value, "a list reads back");
}
