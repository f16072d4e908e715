#pragma once

#include <memory>

#include "stack/python_module.hpp"
#include "stack/tree.hpp"

namespace shunter {

/// An easyconfig's text under edit. Each edit changes as few characters as it can, and the whole is then read again,
/// which ends the life of every node and value handed out before. An edit that cannot be made throws PythonFault.
class EasyconfigDraft {
 public:
  EasyconfigDraft(std::string text, std::string path, const EasyconfigTree& tree);

  [[nodiscard]] const std::string& text() const { return *text_; }
  [[nodiscard]] const Easyconfig& config() const { return config_; }
  [[nodiscard]] std::optional<PyValue> variable(std::string_view name) const { return module_->variable(name); }
  [[nodiscard]] std::string expand(std::string_view templated) const;

  /// The names that it sets, in order.
  [[nodiscard]] Strings parameters() const;

  /// The top-level statements that set or change a name.
  [[nodiscard]] std::vector<const PyNode*> writers(std::string_view name) const;

  /// The tuples in these parameters, by the text that they begin with. Of two with one name, the first.
  [[nodiscard]] std::map<std::string_view, const PyNode*> entries(const Strings& parameters) const;

  /// One of those, or null.
  [[nodiscard]] const PyNode* entry(const Strings& parameters, std::string_view name) const;

  /// Gives a parameter, and the variables that it uses, the source that they have in the donor.
  void take(const std::string& name, const EasyconfigDraft& donor);

  /// Sets or adds `name = source`.
  void set(const std::string& name, const std::string& source);

  /// Makes a node give this text. If `follow`, and it is a variable of the file's own, the variable is changed.
  void set_text(const PyNode& node, std::string_view value, bool follow);

  void replace(std::string_view span, std::string_view replacement);
  void append_item(const PyNode& container, std::string_view source);
  void remove_item(const PyNode& item);

 private:
  void take(const std::string& name, const EasyconfigDraft& donor, const std::string& user, Strings& taken);
  void load(std::string text);
  [[nodiscard]] std::size_t offset(std::string_view span) const;

  /// The span with the rest of its lines, if those hold only blanks, a comma and a comment.
  [[nodiscard]] std::optional<std::string_view> own_lines(std::string_view span) const;
  [[nodiscard]] std::string_view with_comments(const PyNode& statement) const;
  void insert_before(const Strings& parameters, const std::string& lines);

  std::string path_;
  const EasyconfigTree* tree_;
  std::unique_ptr<std::string> text_;  ///< stays in place when the draft moves, as the module holds views of it
  std::unique_ptr<PythonModule> module_;
  Easyconfig config_;
  std::map<std::string, std::vector<const PyNode*>, std::less<>> writers_;
  std::size_t bytes_read_ = 0;
};

/// A Python literal for the text.
std::string python_literal(std::string_view text, char quote = '\'');

/// The pair with this key in a dict, or null.
const PyNode* pair_in(const PyNode* dict, std::string_view key);

/// The text of a plain string literal; empty for any other node.
std::string_view literal_text(const PyNode& node);

}  // namespace shunter
