#include "tune/table_file.hpp"

#include "base/files.hpp"
#include "plugin/digest.hpp"

namespace shunter {

Checked<TunerTable> parse_tuner_table(std::string bytes, const std::string& path) {
  constexpr std::size_t most_errors = 20;
  TunerTable table{std::move(bytes), {}, {}};
  table.digest = table_digest(table.bytes).data();
  Errors errors;
  TableReader reader(table.bytes);
  TunerRule rule;
  TableFault fault;
  while (errors.size() < most_errors) {
    const auto found = reader.next(rule, fault);
    if (found == TableReader::Found::end) break;
    if (found == TableReader::Found::rule) {
      table.rules.push_back(rule);
    } else {
      errors.push_back({fault.message.data(), fault.hint.data(), fmt::format("{}:{}", path, fault.line)});
    }
  }
  if (!errors.empty()) return tl::make_unexpected(std::move(errors));
  return table;
}

Checked<TunerTable> read_tuner_table(const std::string& path) {
  auto bytes = read_file(path, most_table_bytes);
  if (!bytes) return tl::make_unexpected(Errors{bytes.error()});
  return parse_tuner_table(std::move(*bytes), path);
}

std::string rule_text(const TunerRule& rule) {
  // Channels are 0 and not -1, which NVIDIA's example turns into one channel.
  std::string text = fmt::format("{},{},{},{},{},{},{},{}", nccl::collective_names[rule.collective], rule.min_bytes,
                                 rule.max_bytes, nccl::algorithm_names[rule.algorithm],
                                 nccl::protocol_names[rule.protocol], rule.channels, rule.nodes, rule.ranks);
  if (rule.pipe_ops != -1 || rule.reg_buff != -1) text += fmt::format(",{},{}", rule.pipe_ops, rule.reg_buff);
  return text;
}

}  // namespace shunter
