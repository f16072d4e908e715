#include "base/json.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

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
      // The keys differ already, and operator[] would search for each.
      auto& members = object.get_ref<Document::object_t&>();
      members.reserve(value.keys().size());
      for (std::size_t i = 0; i < value.keys().size(); ++i)
        members.emplace_back(value.keys()[i], to_document(value.items()[i]));
      return object;
    }
  }
  return nullptr;
}

/// Takes the parser's events. nlohmann's own builders need quadratic time for long objects and arrays of objects.
class Builder {
 public:
  using MakeObject = Json (*)(Strings keys, std::vector<Json> values);

  Builder(std::string_view text, MakeObject make_object) : text_(text), make_object_(make_object) {}

  Expected<Json> build() && {
    if (!Document::sax_parse(text_.begin(), text_.end(), this)) return tl::make_unexpected(std::move(error_));
    return std::move(open_.front().values.front());
  }

  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return add(std::in_range<std::int64_t>(value) ? Json(value) : Json(static_cast<double>(value)));
  }
  bool number_float(double value, const std::string& /*spelling*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(Document::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*size*/) { return open(Json::array()); }
  bool start_object(std::size_t /*size*/) { return open({}); }
  bool end_array() { return add(close().array); }
  bool end_object() {
    Container object = close();
    return add(make_object_(std::move(object.keys), std::move(object.values)));
  }

  /// Of two members with one key, the later counts.
  bool key(std::string& name) {
    Container& object = open_.back();
    const auto [entry, is_new] = object.positions.try_emplace(name, object.keys.size());
    if (is_new) object.keys.push_back(std::move(name));
    object.values.resize(object.keys.size());
    object.current = entry->second;
    return true;
  }

  bool parse_error(std::size_t bytes_read, const std::string& /*token*/, const std::exception& /*cause*/) {
    const std::string_view before = text_.substr(0, std::max<std::size_t>(bytes_read, 1) - 1);
    const auto line = std::count(before.begin(), before.end(), '\n') + 1;
    return refuse(bytes_read > text_.size() ? "not valid JSON: it is cut off"
                  : line > 1                ? fmt::format("not valid JSON at line {}", line)
                                            : "not valid JSON");
  }

 private:
  static constexpr std::size_t deepest = 64;
  static constexpr std::size_t most_values = 4'000'000;

  struct Container {
    Json array{};  ///< null for an object
    Strings keys{};
    std::vector<Json> values{};
    std::map<std::string, std::size_t> positions{};
    std::size_t current = 0;
  };

  bool refuse(std::string reason) {
    error_ = {std::move(reason), "is it the right file, and whole?"};
    return false;
  }

  bool open(Json array) {
    if (open_.size() > deepest) return refuse(fmt::format("the JSON is nested deeper than the limit of {}", deepest));
    open_.push_back({std::move(array)});
    return true;
  }

  Container close() {
    Container last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  bool add(Json value) {
    if (++count_ > most_values)
      return refuse(fmt::format("the JSON has more than the limit of {} values", most_values));
    Container& parent = open_.back();
    if (parent.array.is_null()) {
      parent.values[parent.current] = std::move(value);
    } else {
      parent.array.push(std::move(value));
    }
    return true;
  }

  std::string_view text_;
  MakeObject make_object_;
  std::vector<Container> open_{{.values = std::vector<Json>(1)}};  ///< the first holds the document
  std::size_t count_ = 0;
  Error error_;
};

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
  const auto make_object = [](Strings keys, std::vector<Json> values) {
    Json made = object();
    made.keys_ = std::move(keys);
    made.items_ = std::move(values);
    return made;
  };
  return Builder(text, make_object).build();
}

void Json::set(std::string_view key, Json value) {
  const auto found = std::find(keys_.begin(), keys_.end(), key);
  if (found != keys_.end()) {
    items_[static_cast<std::size_t>(found - keys_.begin())] = std::move(value);
    return;
  }
  add(key, std::move(value));
}

void Json::add(std::string_view key, Json value) {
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
