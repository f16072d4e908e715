#pragma once

#include "megatron/presets.hpp"

namespace shunter {

using MegatronSettings = std::initializer_list<std::pair<std::string_view, Json>>;

/// A preset in bf16 with a micro-batch of one, and these settings over it.
inline MegatronArgs preset_with(std::string_view name, MegatronSettings settings = {}, MegatronSettings more = {}) {
  Json given = Json::object({{"bf16", true}, {"micro_batch_size", 1}});
  given.merge(Json::object(settings));
  given.merge(Json::object(more));
  return MegatronArgs([given, preset = preset_args(*find_model_preset(name).value())](std::string_view dest) {
    for (const auto& key : given.keys()) {
      if (key == dest) return given[dest];
    }
    return preset[dest];
  });
}

}  // namespace shunter
