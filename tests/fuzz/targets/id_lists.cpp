#include "base/id_set.hpp"
#include "fuzz.hpp"

void shunter::fuzz(std::string_view text) {
  for (const auto& ids : {IdSet::parse_list(text), IdSet::parse_mask(text)}) {
    if (!ids) continue;
    require(ids->last() < IdSet::limit, "ids are below the limit");
    require(IdSet::parse_list(ids->list()) == ids, "a list reads back");
    require(IdSet::parse_mask(ids->hex()) == ids, "a mask reads back");
  }
}
