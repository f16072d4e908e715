#include "base/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace shunter {
namespace {

using Document = nlohmann::ordered_json;

Document to_document(const Json& value) {
  switch (value.kind()) {
    case Json::Kind::null: break;
    case Json::Kind::boolean: return value.integer() != 0;
    case Json::Kind::integer: return value.integer();
    case Json::Kind::number: return value.number();
    case Json::Kind::text: return value.text();
    case Json::Kind::array: {
      Document array = Document::array();
      for (const auto& item : value.items()) array.push_back(to_document(item));
      return array;
    }
    case Json::Kind::object: {
      Document object = Document::object();
      for (std::size_t i = 0; i < value.keys().size(); ++i) object[value.keys()[i]] = to_document(value.items()[i]);
      return object;
    }
  }
  return nullptr;
}

Json from_document(const Document& document) {
  if (document.is_boolean()) return document.get<bool>();
  if (document.is_number_integer()) return document.get<std::int64_t>();
  if (document.is_number()) return document.get<double>();
  if (document.is_string()) return document.get<std::string>();
  if (document.is_null()) return {};
  Json value = document.is_array() ? Json::array() : Json::object();
  for (auto member = document.begin(); member != document.end(); ++member) {
    if (document.is_array()) {
      value.push(from_document(*member));
    } else {
      value.set(member.key(), from_document(*member));
    }
  }
  return value;
}

std::string dump(const Json& value, int indent) {
  return to_document(value).dump(indent, ' ', false, Document::error_handler_t::replace) + "\n";
}

}  // namespace

Json::Json(const Strings& texts) : kind_(Kind::array), items_(texts.begin(), texts.end()) {}

Json Json::array() { return Strings{}; }

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json value;
  value.kind_ = Kind::object;
  for (const auto& [key, member] : members) value.set(key, member);
  return value;
}

Expected<Json> Json::parse(std::string_view text) {
  constexpr int deepest = 64;
  bool too_deep = false;
  const auto shallow = [&](int depth, Document::parse_event_t /*event*/, Document& /*parsed*/) {
    too_deep = too_deep || depth > deepest;
    return !too_deep;
  };
  const Document document = Document::parse(text.begin(), text.end(), shallow, false);
  if (too_deep || document.is_discarded()) return fail("not valid JSON");
  return from_document(document);
}

void Json::set(std::string_view key, Json value) {
  const auto found = std::find(keys_.begin(), keys_.end(), key);
  if (found != keys_.end()) {
    items_[static_cast<std::size_t>(found - keys_.begin())] = std::move(value);
    return;
  }
  keys_.emplace_back(key);
  items_.push_back(std::move(value));
}

void Json::merge(const Json& other) {
  for (std::size_t i = 0; i < other.keys_.size(); ++i) set(other.keys_[i], other.items_[i]);
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  const auto found = std::find(keys_.begin(), keys_.end(), key);
  return found == keys_.end() ? absent : items_[static_cast<std::size_t>(found - keys_.begin())];
}

bool Json::operator==(const Json& other) const {
  if (kind_ != other.kind_) return is_numeric() && other.is_numeric() && number() == other.number();
  return integer_ == other.integer_ && number_ == other.number_ && text_ == other.text_ && keys_ == other.keys_ &&
         items_ == other.items_;
}

std::string Json::pretty() const { return dump(*this, 2); }

std::string Json::line() const { return dump(*this, -1); }

}  // namespace shunter
