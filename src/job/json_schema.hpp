#pragma once

#include "base/json.hpp"

// JSON Schemas (draft 7) for editors. They check names and types, and leave the rest to shunter's own readers.
namespace shunter {

Json job_file_schema();
Json site_file_schema();
Json rule_file_schema();

}  // namespace shunter
