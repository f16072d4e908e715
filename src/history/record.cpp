#include "history/record.hpp"

#include "base/duration.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "version.hpp"

namespace shunter {

Expected<void> write_result(const RunFolder& folder, const Case& resolved, Result& result, const RunFacts& facts) {
  Json record = Json::object({{"format", result_format}});
  record.merge(to_json(result));
  record.merge(Json::object({{"job", resolved.settings.text("name")},
                             {"job_file", absolute_path(resolved.job_file)},
                             {"site", resolved.settings.text("site.name")},
                             {"host", host_name()},
                             {"started", format_utc(facts.started)},
                             {"seconds", facts.seconds},
                             {"shunter", SHUNTER_VERSION},
                             {"warnings", resolved.warnings},
                             {"settings", settings_json(resolved)}}));
  return write_file_durably(folder.result(), record.pretty());
}

}  // namespace shunter
