// pack-rules DATA_RULES OUTPUT: a build step that checks the built-in rules and writes them as C++.
#include <set>

#include "base/files.hpp"
#include "rules/rule.hpp"

namespace shunter {
namespace {

std::string pack(const Rule& rule) {
  std::string line;
  const auto add = [&](char letter, std::string_view text) {
    if (!text.empty()) line += fmt::format("{}{}\t", letter, escape_line(text));
  };
  add('i', rule.id);
  add('o', rule.origin);
  add('w', rule.when);
  add('b', rule.because);
  add('r', rule.require);
  add('f', rule.fix);
  add('!', rule.is_warning ? "1" : "");
  add('~', rule.is_routine ? "1" : "");
  for (const auto& key : rule.blame) add('B', key);
  for (const auto& key : rule.spoils) add('S', key);
  for (const auto& [key, value] : rule.set) add('=', fmt::format("{} {}", key, trim(value.line())));
  for (const auto& [key, expression] : rule.derive) add('d', fmt::format("{} {}", key, expression));
  line.back() = '\n';
  return line;
}

Checked<std::string> pack_all(const std::string& root) {
  std::string source =
      "#include \"rules/pack/packed.hpp\"\nstd::vector<shunter::EmbeddedFile> shunter::packed_rules() {\n  return {\n";
  std::set<std::string> ids;
  for (const auto& folder : list_directory(root)) {
    source += fmt::format("{{\"{}\", R\"rules(", folder);
    for (const auto& name : list_directory(fmt::format("{}/{}", root, folder))) {
      const auto text = read_text_file(fmt::format("{}/{}/{}", root, folder, name), 1 << 20);
      if (!text) return tl::make_unexpected(Errors{text.error()});
      SHUNTER_TRY(const Rules rules, parse_rules(*text, fmt::format("rules/{}/{}", folder, name)));
      for (const auto& rule : rules) {
        if (!ids.insert(rule.id).second)
          return tl::make_unexpected(Errors{{"another built-in rule has this id", "", rule.origin}});
        source += pack(rule);
      }
    }
    source += ")rules\"},\n";
  }
  return source + "  };\n}\n";
}

}  // namespace
}  // namespace shunter

int main(int argc, char** argv) {
  using namespace shunter;
  if (argc != 3) return 2;
  const auto source = pack_all(argv[1]);
  Errors errors = source ? Errors{} : source.error();
  if (const auto written = source ? write_file(argv[2], *source) : Expected<void>(); !written)
    errors.push_back(written.error());
  for (const auto& error : errors) write_err(describe(error));
  return errors.empty() ? 0 : 1;
}
