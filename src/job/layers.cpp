#include "job/layers.hpp"

#include <algorithm>

#include "job/schema.hpp"

namespace shunter {
namespace {

void add_default(Settings& settings, const KeySpec& spec, const std::string& key) {
  if (spec.default_value.empty() || settings.find(key) != nullptr) return;
  constexpr int last = INT32_MAX;
  settings.set(key, {value_from_option(spec, key, spec.default_value).value(), Layer::defaults, "default",
                     std::string(plain_default), last});
}

Settings fixed_defaults() {
  Settings settings;
  for (const auto& spec : job_schema()) {
    if (!contains(spec.pattern, "*")) add_default(settings, spec, std::string(spec.pattern));
  }
  return settings;
}

void add_metric_defaults(Settings& settings) {
  for (const auto& name : metric_names(settings)) {
    for (const auto& spec : job_schema()) {
      if (spec.pattern.starts_with("metrics.")) add_default(settings, spec, replace_all(spec.pattern, "*", name));
    }
  }
}

void apply(Settings& settings, const Source& source) {
  for (const auto& [key, setting] : source.settings) settings.set(key, setting);
}

/// The last part of each axis's key, or the whole key where that would be ambiguous.
Strings axis_labels(const std::vector<Axis>& axes) {
  const auto tail = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
  Strings labels;
  for (const auto& axis : axes) {
    const auto alike =
        std::count_if(axes.begin(), axes.end(), [&](const Axis& other) { return tail(other.key) == tail(axis.key); });
    labels.push_back(alike > 1 ? axis.key : tail(axis.key));
  }
  return labels;
}

std::string label_of(const Value& value) {
  Strings items;
  for (const auto& item : value.items) items.push_back(item.text);
  return value.is_scalar() ? value.text : join(items, " ");
}

}  // namespace

Expected<std::vector<LayeredCase>> layer_cases(const Source& site, const Source& job, const Source& options) {
  std::vector<Axis> axes = job.matrix;
  std::size_t count = 1;
  for (auto& axis : axes) {
    for (const auto& [key, setting] : options.settings) {
      if (key == axis.key) axis.values = {setting};
    }
    count *= axis.values.size();
    if (count > most_cases) {
      return fail(fmt::format("the matrix has more than the limit of {} cases", most_cases),
                  "fix some keys with --set, or split the job", axis.values.front().origin);
    }
  }
  Settings base = fixed_defaults();
  apply(base, site);
  apply(base, job);

  const Strings labels = axis_labels(axes);
  std::vector<LayeredCase> cases;
  for (std::size_t number = 0; number < count; ++number) {
    LayeredCase layered{base, ""};
    Strings parts;
    std::size_t stride = count;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      stride /= axes[i].values.size();
      const Setting& chosen = axes[i].values[number / stride % axes[i].values.size()];
      if (chosen.layer == Layer::matrix) layered.settings.set(axes[i].key, chosen);
      parts.push_back(fmt::format("{}={}", labels[i], label_of(chosen.value)));
    }
    apply(layered.settings, options);
    add_metric_defaults(layered.settings);
    if (!parts.empty()) layered.suffix = fmt::format("[{}]", join(parts, ","));
    cases.push_back(std::move(layered));
  }
  return cases;
}

Strings metric_names(const Settings& settings) {
  Strings names;
  for (const auto& key : settings.names_under("metrics.")) {
    std::string name = key.substr(0, key.find('.'));
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace shunter
