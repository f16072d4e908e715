#include "tune/pair_names.hpp"

#include "base/text.hpp"
#include "plugin/scan.hpp"

namespace shunter {
namespace {

template <class Names>
Expected<int> read_choice(std::string_view word, const char* what, const Names& names, const Names& spellings) {
  const int index = std::max(index_of_name(word, names), index_of_name(word, spellings));
  if (index >= 0 || same_letters(word, "any")) return index;
  Strings known(names.begin(), names.end());
  known.emplace_back("any");
  return fail(fmt::format("unknown {} '{}'", what, excerpt(word, 40)),
              suggest(word, known, "choose one of " + join(known, ", ")));
}

}  // namespace

PairSet pairs_allowed(const std::string& algorithms, const std::string& protocols, int collective) {
  return algorithm_filter(algorithms.c_str()).allowed[collective] &
         protocol_filter(protocols.c_str()).allowed[collective];
}

std::string pair_text(int algorithm, int protocol) {
  return fmt::format("{}/{}", nccl::algorithm_names[algorithm], nccl::protocol_names[protocol]);
}

std::string pairs_text(PairSet pairs) {
  Strings names;
  for (int cell = 0; cell < nccl::pair_count; ++cell) {
    if ((pairs >> cell & 1) != 0) names.push_back(pair_text(cell / nccl::protocols, cell % nccl::protocols));
  }
  return join(names, ", ");
}

Expected<PairSet> parse_pairs(std::string_view text) {
  const auto halves = split(text, '/');
  if (halves.size() != 2)
    return fail(fmt::format("'{}' is not ALGORITHM/PROTOCOL", excerpt(text, 40)),
                "write ring/simple or any/ll, for example");
  SHUNTER_TRY(const int algorithm, read_choice(halves[0], "algorithm", nccl::algorithm_names, nccl::algorithm_words));
  SHUNTER_TRY(const int protocol, read_choice(halves[1], "protocol", nccl::protocol_names, nccl::protocol_words));
  return pairs_allowed(algorithm < 0 ? "" : nccl::algorithm_words[algorithm],
                       protocol < 0 ? "" : nccl::protocol_words[protocol], 0);
}

}  // namespace shunter
