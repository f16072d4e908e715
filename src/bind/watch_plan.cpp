#include "bind/watch_plan.hpp"

#include "base/files.hpp"

namespace shunter {
namespace {

int int_of(const Json& number) { return static_cast<int>(number.integer()); }

Json to_json(const TimeLimit& limit) { return Json::object({{"seconds", limit.seconds}, {"text", limit.text}}); }

TimeLimit limit_of(const Json& json) { return {json["seconds"].number(), json["text"].text()}; }

// JSON holds only UTF-8, and a path is any bytes.
std::string encode(std::string_view bytes) {
  if (valid_utf8(bytes) == bytes && !bytes.starts_with('%')) return std::string(bytes);
  std::string text = "%";
  for (const char c : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(c));
  return text;
}

std::string decode(const std::string& text) {
  if (!text.starts_with('%')) return text;
  std::string bytes;
  for (std::size_t i = 1; i < text.size(); i += 2)
    bytes += static_cast<char>(parse_int(text.substr(i, 2), 16).value_or('?'));
  return bytes;
}

Strings encode_all(Strings texts) {
  for (auto& text : texts) text = encode(text);
  return texts;
}

Strings decode_all(const Json& array) {
  Strings texts = texts_of(array);
  for (auto& text : texts) text = decode(text);
  return texts;
}

}  // namespace

Strings texts_of(const Json& array) {
  Strings texts;
  texts.reserve(array.items().size());
  for (const auto& item : array.items()) texts.push_back(item.text());
  return texts;
}

Expected<Json> read_json_file(const std::string& path) {
  constexpr std::size_t largest = 64 << 20;
  SHUNTER_TRY(const std::string text, read_file(path, largest));
  auto json = Json::parse(text);
  if (!json) json.error().place = path;
  return json;
}

Json to_json(const WatchPlan& plan) {
  Json digests = Json::object();
  for (const auto& [path, digest] : plan.needs.digests) digests.set(encode(path), digest);
  return Json::object({{"ranks", plan.ranks},
                       {"nodes", plan.nodes},
                       {"runs_once", plan.runs_once},
                       {"uses_srun", plan.uses_srun},
                       {"writes_hosts", plan.writes_hosts},
                       {"echoes_log", plan.echoes_log},
                       {"grace", plan.grace},
                       {"time_limit", to_json(plan.time_limit)},
                       {"stall_limit", to_json(plan.stall_limit)},
                       {"progress", plan.progress},
                       {"preflight", encode_all(plan.preflight)},
                       {"paths", encode_all(plan.needs.paths)},
                       {"digests", digests},
                       {"program", encode(plan.needs.program)},
                       {"extra_path", encode(plan.needs.extra_path)},
                       {"gpus", plan.needs.gpus},
                       {"usable_gpus", plan.needs.usable_gpus},
                       {"chosen_variables", plan.chosen_variables},
                       {"secret_names", plan.secret_names}});
}

Expected<WatchPlan> read_watch_plan(const RunFiles& files) {
  SHUNTER_TRY(const Json json, read_json_file(files.plan()));
  if (int_of(json["ranks"]) < 1 || int_of(json["nodes"]) < 1)
    return fail("the launch has no ranks or no nodes", "start the job again with 'shunter run'", files.plan());
  NodeNeeds needs{decode_all(json["paths"]),      {},
                  decode(json["program"].text()), decode(json["extra_path"].text()),
                  int_of(json["gpus"]),           int_of(json["usable_gpus"])};
  for (const auto& path : json["digests"].keys()) needs.digests[decode(path)] = json["digests"][path].text();
  return WatchPlan{int_of(json["ranks"]),
                   int_of(json["nodes"]),
                   json["runs_once"].is_true(),
                   json["uses_srun"].is_true(),
                   json["writes_hosts"].is_true(),
                   json["echoes_log"].is_true(),
                   json["grace"].number(),
                   limit_of(json["time_limit"]),
                   limit_of(json["stall_limit"]),
                   json["progress"].text(),
                   decode_all(json["preflight"]),
                   std::move(needs),
                   texts_of(json["chosen_variables"]),
                   texts_of(json["secret_names"])};
}

Json to_json(const Outcome& outcome) {
  return Json::object({{"exit_code", outcome.exit_code},
                       {"failures", outcome.failures},
                       {"kind", outcome.kind},
                       {"rank", outcome.failed_rank},
                       {"node", outcome.failed_node},
                       {"lost_peer", outcome.lost_peer},
                       {"seconds", outcome.seconds},
                       {"log_free_of_secrets", outcome.is_log_free_of_secrets}});
}

std::optional<Outcome> read_outcome(const RunFiles& files) {
  const auto read = read_json_file(files.outcome());
  if (!read || (*read)["exit_code"].kind() != Json::Kind::integer) return std::nullopt;
  const Json& json = *read;
  return Outcome{int_of(json["exit_code"]), texts_of(json["failures"]),
                 json["kind"].text(),       json["rank"].is_null() ? std::nullopt : std::optional(int_of(json["rank"])),
                 json["node"].text(),       json["lost_peer"].is_true(),
                 json["seconds"].number(),  json["log_free_of_secrets"].is_true()};
}

Json to_json(const Beginning& beginning) {
  return Json::object({{"time", beginning.time},
                       {"slurm_job", beginning.slurm_job},
                       {"nodes", beginning.nodes},
                       {"versions", beginning.versions}});
}

std::optional<Beginning> read_beginning(const RunFiles& files) {
  const auto read = read_json_file(files.started());
  if (!read) return std::nullopt;
  const Json& json = *read;
  return Beginning{json["time"].integer(), json["slurm_job"].text(), texts_of(json["nodes"]), json["versions"]};
}

}  // namespace shunter
