#include "dumps/xml.hpp"

#include <expat.h>

#include <algorithm>
#include <memory>

namespace shunter {
namespace {

constexpr std::size_t deepest = 100;
constexpr long most_items = 1'000'000;

// Newer expat deprecates this for a 64-bit twin that older releases lack.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
unsigned long current_line(XML_Parser parser) { return XML_GetCurrentLineNumber(parser); }
#pragma GCC diagnostic pop

struct Builder {
  XML_Parser parser;
  std::vector<XmlElement> open{XmlElement{}};
  std::string refusal{};

  void refuse(std::string reason) {
    refusal = std::move(reason);
    XML_StopParser(parser, XML_FALSE);
  }
};

void on_start(void* data, const XML_Char* name, const XML_Char** attributes) {
  auto& builder = *static_cast<Builder*>(data);
  XmlElement& element = builder.open.emplace_back(XmlElement{.name = name, .line = current_line(builder.parser)});
  for (; *attributes != nullptr; attributes += 2) element.attributes[attributes[0]] = attributes[1];
  if (builder.open.size() > deepest + 1)
    builder.refuse(fmt::format("elements are nested deeper than the limit of {}", deepest));
}

void on_end(void* data, const XML_Char* /*name*/) {
  auto& open = static_cast<Builder*>(data)->open;
  XmlElement element = std::move(open.back());
  open.pop_back();
  open.back().children.push_back(std::move(element));
}

void on_text(void* data, const XML_Char* text, int length) {
  static_cast<Builder*>(data)->open.back().text.append(text, static_cast<std::size_t>(length));
}

void on_entity(void* data, const XML_Char* /*name*/, int /*is_parameter*/, const XML_Char* /*value*/, int /*length*/,
               const XML_Char* /*base*/, const XML_Char* /*system_id*/, const XML_Char* /*public_id*/,
               const XML_Char* /*notation*/) {
  static_cast<Builder*>(data)->refuse("entity declarations are not accepted");
}

}  // namespace

std::string_view XmlElement::operator[](std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? std::string_view() : found->second;
}

Expected<XmlElement> parse_xml(std::string_view text, const std::string& source) {
  // Counted beforehand, because expat gathers all of a tag's attributes before it reports any.
  if (std::count(text.begin(), text.end(), '<') + std::count(text.begin(), text.end(), '=') > most_items) {
    return fail(fmt::format("the XML has more than the limit of {} tags and attributes", most_items),
                "is it the right file?", source);
  }
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreate(nullptr), XML_ParserFree);
  Builder builder{parser.get()};
  XML_SetUserData(parser.get(), &builder);
  XML_SetElementHandler(parser.get(), on_start, on_end);
  XML_SetCharacterDataHandler(parser.get(), on_text);
  XML_SetEntityDeclHandler(parser.get(), on_entity);
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), XML_TRUE) == XML_STATUS_OK) {
    return std::move(builder.open.front().children.front());
  }
  const XML_Error code = XML_GetErrorCode(parser.get());
  const bool cut_off = builder.open.size() > 1 && (code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN);
  const std::string cause = !builder.refusal.empty() ? builder.refusal
                            : cut_off                ? "the file is cut off"
                                                     : XML_ErrorString(code);
  return fail("broken XML: " + cause, "dump the machine again: lstopo --whole-io --of xml FILE",
              fmt::format("{}:{}", source, current_line(parser.get())));
}

}  // namespace shunter
