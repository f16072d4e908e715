#include "job/layers.hpp"

#include <algorithm>
#include <set>

#include "job/schema.hpp"

namespace shunter {
namespace {

constexpr std::size_t most_bulk = 2'000'000;

void add_default(Settings& settings, const KeySpec& spec, const std::string& key) {
  if (spec.default_value.empty() || settings.find(key) != nullptr) return;
  constexpr int last = INT32_MAX;
  settings.set(key, {value_from_option(spec, key, spec.default_value).value(), Layer::defaults, "default",
                     std::string(plain_default), last});
}

void add_layers(Settings& settings, const KeyedSettings& layer) {
  for (const auto& [key, setting] : layer) add_layer(settings, key, setting);
}

/// The last part of each axis's key, or the whole key where that would be ambiguous.
Strings axis_labels(const std::vector<Axis>& axes) {
  const auto tail = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
  std::map<std::string, int> alike;
  for (const auto& axis : axes) ++alike[tail(axis.key)];
  Strings labels;
  for (const auto& axis : axes) labels.push_back(alike[tail(axis.key)] > 1 ? axis.key : tail(axis.key));
  return labels;
}

std::string label_of(const Value& value) {
  Strings items;
  for (const auto& item : value.items) items.push_back(item.text);
  return value.is_scalar() ? value.text : join(items, " ");
}

Setting chosen_partition(const Source& site) {
  return {Value::of_text(site.chosen_partition), Layer::option, "--site", "set on the command line"};
}

/// One for the value, and one more for each item of a list and each 100 bytes of text.
std::size_t bulk_of(const Value& value) {
  std::size_t bulk = 1 + value.text.size() / 100;
  for (const Value& item : value.items) bulk += bulk_of(item);
  return bulk;
}

}  // namespace

const Settings& fixed_defaults() {
  static const Settings defaults = [] {
    Settings settings;
    for (const auto& spec : job_schema()) {
      if (!contains(spec.pattern, "*")) add_default(settings, spec, std::string(spec.pattern));
    }
    return settings;
  }();
  return defaults;
}

void add_layer(Settings& settings, const std::string& key, Setting setting) {
  const Setting* earlier =
      key == "container.mounts" || key == "rules" || key == "secrets" ? settings.find(key) : nullptr;
  if (earlier == nullptr) return settings.set(key, std::move(setting));
  std::vector<Value> items = earlier->value.items;
  for (auto& item : items) item.line = 0;  // of another file
  items.insert(items.end(), setting.value.items.begin(), setting.value.items.end());
  // Of two that are the same, the later one stays.
  std::set<std::string_view> seen;
  setting.value.items.clear();
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    if (seen.insert(item->text).second) setting.value.items.push_back(*item);
  }
  std::reverse(setting.value.items.begin(), setting.value.items.end());
  setting.because += ", added to those of " + earlier->origin;
  settings.erase(key);
  settings.set(key, std::move(setting));
}

void add_metric_defaults(Settings& settings) {
  for (const auto& name : metric_names(settings)) {
    for (const auto& spec : job_schema()) {
      if (!spec.default_value.empty() && spec.pattern.starts_with("metrics."))
        add_default(settings, spec, replace_all(spec.pattern, "*", name));
    }
  }
}

Expected<CaseMatrix> CaseMatrix::make(const Source& site, const Source& job, const Source& options) {
  CaseMatrix matrix;
  matrix.site_ = &site;
  matrix.job_ = &job;
  matrix.options_ = &options;
  matrix.axes_ = job.matrix;
  for (auto& axis : matrix.axes_) {
    if (axis.key == "slurm.partition" && !site.chosen_partition.empty()) axis.values = {chosen_partition(site)};
    for (const auto& [key, setting] : options.settings) {
      if (key == axis.key) axis.values = {setting};
    }
    matrix.size_ *= axis.values.size();
    if (matrix.size_ > most_cases) {
      return fail(fmt::format("the matrix has more than the limit of {} cases", most_cases),
                  "fix some keys with --set, or split the job", axis.values.front().origin);
    }
  }
  return matrix;
}

Expected<void> CaseMatrix::check_bulk(const Settings& settings) const {
  std::size_t bulk = job_->variants.size() + job_->exclusions.size();
  for (const auto& [key, setting] : settings.all()) bulk += bulk_of(setting.value);
  if (bulk * size_ <= most_bulk) return {};
  return fail(
      fmt::format("{} of {} values each are more than the limit of {} in all", counted(size_, "case"), bulk, most_bulk),
      "fix some keys with --set, or split the job",
      job_->matrix.empty() ? job_->path : job_->matrix.front().values.front().origin);
}

const Partition* CaseMatrix::partition_for(const KeyedSettings& chosen, const std::string& later) const {
  if (site_->partitions.empty()) return nullptr;
  std::string name = site_->partitions.front().name;
  for (const KeyedSettings* layer : {&site_->settings, &job_->settings, &chosen, &options_->settings}) {
    for (const auto& [key, setting] : *layer) {
      if (key == "slurm.partition") name = setting.value.text;
    }
  }
  if (!later.empty()) name = later;
  const auto found = std::find_if(site_->partitions.begin(), site_->partitions.end(),
                                  [&](const Partition& partition) { return partition.name == name; });
  return found == site_->partitions.end() ? nullptr : &*found;
}

LayeredCase CaseMatrix::at(std::size_t number, const std::string& partition_name) const {
  const Strings labels = axis_labels(axes_);
  Strings parts;
  KeyedSettings chosen;
  std::size_t stride = size_;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    stride /= axes_[i].values.size();
    const Setting& value = axes_[i].values[number / stride % axes_[i].values.size()];
    if (value.layer == Layer::matrix) chosen.emplace_back(axes_[i].key, value);
    parts.push_back(fmt::format("{}={}", labels[i], label_of(value.value)));
  }
  if (!site_->chosen_partition.empty()) chosen.emplace_back("slurm.partition", chosen_partition(*site_));
  LayeredCase layered{fixed_defaults(), parts.empty() ? "" : fmt::format("[{}]", join(parts, ","))};
  Settings& settings = layered.settings;
  add_layers(settings, site_->settings);
  const Partition* partition = partition_for(chosen, partition_name);
  if (partition != nullptr) {
    if (settings.find("slurm.partition") == nullptr)
      settings.set("slurm.partition",
                   {Value::of_text(partition->name), Layer::site, partition->origin, "the site's first partition"});
    add_layers(settings, partition->settings);
  }
  add_layers(settings, job_->settings);
  add_layers(settings, chosen);
  add_layers(settings, options_->settings);
  if (partition == nullptr && !site_->partitions.empty()) {
    layered.warnings.push_back(
        fmt::format("{}: the site does not describe partition '{}', so only its common settings apply",
                    settings.origin("slurm.partition"),
                    excerpt(partition_name.empty() ? settings.text("slurm.partition") : partition_name, 60)));
  }
  return layered;
}

Strings metric_names(const Settings& settings) {
  Strings names;
  std::set<std::string> seen;
  for (const auto& key : settings.names_under("metrics.")) {
    std::string name = key.substr(0, key.find('.'));
    if (seen.insert(name).second) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace shunter
