#include "fuzz.hpp"
#include "judge/judge.hpp"

namespace shunter {
namespace {

Pattern pattern(const std::string& source) { return Pattern::compile(source).value(); }

std::string judged_in_pieces(std::string_view log, std::size_t piece, Diagnosis* diagnosis) {
  static const Criteria criteria{{pattern("^training done$")},
                                 {pattern("(?i)loss: nan")},
                                 {{"speed", pattern(R"(tokens/s: (\S+))")}, {"loss", pattern(R"(loss: *([^ |]+))")}}};
  Judge judge(criteria, diagnosis);
  for (std::size_t at = 0; at < log.size(); at += piece) judge.feed(log.substr(at, piece));
  return to_json(judge.finish("case", 0)).line();
}

}  // namespace

void fuzz(std::string_view text) {
  require(judged_in_pieces(text, text.size(), nullptr) == judged_in_pieces(text, 3, nullptr),
          "the verdict does not depend on where the reads end");

  static const Diagnosis unused(load_signatures({}).value());
  Diagnosis diagnosis = unused;
  judged_in_pieces(text, text.size(), &diagnosis);
  if (diagnosis.cause()) require(!describe(*diagnosis.cause()).empty(), "a cause can be told");
}

}  // namespace shunter
