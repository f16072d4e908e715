#include "stack/draft.hpp"

#include <algorithm>
#include <set>

namespace shunter {
namespace {

using Kind = PyNode::Kind;
using Edits = std::vector<std::pair<std::string_view, std::string>>;
constexpr auto npos = std::string_view::npos;

/// The file's size times the number of edits.
constexpr std::size_t most_bytes_read = std::size_t{32} << 20;

/// What says which build a file is. A variable of another name is the file's own.
bool is_identity(std::string_view name) {
  return name == "name" || name == "version" || name == "versionsuffix" || name == "toolchain" ||
         name.ends_with("dependencies");
}

void add_written(const PyNode& statement, Strings& names) {
  const auto add = [&](const PyNode* target) {
    while (target->kind == Kind::index || target->kind == Kind::attribute) target = target->first;
    target->walk([&](const PyNode& each) {
      if (each.kind == Kind::name) names.emplace_back(each.source);
    });
  };
  if (statement.kind == Kind::assignment) {
    for (const PyNode* target = statement.first; target != statement.last; target = target->next) add(target);
  } else if (statement.kind == Kind::augmented ||
             (statement.kind == Kind::call && statement.first->kind == Kind::attribute)) {
    add(statement.first);
  } else if (statement.kind == Kind::block) {
    for (const PyNode& each : statement) add_written(each, names);
  } else if (statement.kind == Kind::if_statement || statement.kind == Kind::for_statement) {
    for (const PyNode& each : statement) {
      if (each.kind == Kind::block || each.kind == Kind::if_statement) add_written(each, names);
    }
  }
}

/// The smallest replacements that make `own` say what `other` does, in the order of the text.
void align(const PyNode& own, const PyNode& other, Edits& edits) {
  if (own.source == other.source) return;
  if (const auto text = literal_text(other);
      !text.empty() && !literal_text(own).empty() && text.find_first_of("\\'\"") == npos) {
    edits.emplace_back(own.source, python_literal(text, own.source[0]));
    return;
  }
  bool alike = own.kind == other.kind && (own.kind == Kind::assignment || own.kind == Kind::list ||
                                          own.kind == Kind::tuple || own.kind == Kind::dict || own.kind == Kind::pair);
  const PyNode* theirs = other.first;
  for (const PyNode* ours = own.first; alike && ours != nullptr; ours = ours->next) {
    alike = theirs != nullptr && (ours->next == nullptr) == (theirs->next == nullptr);
    if (alike) theirs = theirs->next;
  }
  if (!alike || own.first == nullptr) {
    edits.emplace_back(own.source, other.source);
    return;
  }
  theirs = other.first;
  for (const PyNode& ours : own) align(ours, *std::exchange(theirs, theirs->next), edits);
}

}  // namespace

std::string python_literal(std::string_view text, char quote) {
  const std::string mark(1, quote);
  return fmt::format("{0}{1}{0}", quote,
                     replace_all(replace_all(replace_all(text, "\\", "\\\\"), mark, "\\" + mark), "\n", "\\n"));
}

std::string_view literal_text(const PyNode& node) {
  const bool is_plain = node.kind == Kind::string && (node.source[0] == '\'' || node.source[0] == '"');
  return is_plain ? node.source.substr(1, node.source.size() - 2) : "";
}

const PyNode* pair_in(const PyNode* dict, std::string_view key) {
  if (dict == nullptr || dict->kind != Kind::dict) return nullptr;
  for (const PyNode& pair : *dict) {
    if (pair.kind == Kind::pair && literal_text(*pair.first) == key) return &pair;
  }
  return nullptr;
}

EasyconfigDraft::EasyconfigDraft(std::string text, std::string path, const EasyconfigTree& tree)
    : path_(std::move(path)), tree_(&tree) {
  if (!text.ends_with('\n')) text += '\n';
  load(std::move(text));
}

void EasyconfigDraft::load(std::string text) {
  if (text_ != nullptr && text == *text_) return;
  bytes_read_ += text.size();
  if (bytes_read_ > most_bytes_read) {
    throw PythonFault{
        fmt::format("its size times the number of edits is past the limit of {}", format_bytes(most_bytes_read))};
  }
  writers_.clear();
  module_.reset();
  text_ = std::make_unique<std::string>(std::move(text));
  module_ = std::make_unique<PythonModule>(*text_, tree_->arch());
  config_ = tree_->complete(read_easyconfig(*text_, path_, tree_->arch()));
  if (config_.fault) throw PythonFault{config_.fault->message};
  for (const PyNode& statement : module_->statements()) {
    Strings names;
    add_written(statement, names);
    for (const auto& name : names) {
      auto& statements = writers_[name];
      if (statements.empty() || statements.back() != &statement) statements.push_back(&statement);
    }
  }
}

std::string EasyconfigDraft::expand(std::string_view templated) const {
  std::string missing;
  return EasyconfigTemplates(config_, tree_->find(config_.toolchain), tree_->arch()).expand(templated, missing);
}

std::size_t EasyconfigDraft::offset(std::string_view span) const {
  return static_cast<std::size_t>(span.data() - text_->data());
}

void EasyconfigDraft::replace(std::string_view span, std::string_view replacement) {
  load(std::string(*text_).replace(offset(span), span.size(), replacement));
}

Strings EasyconfigDraft::parameters() const {
  Strings names;
  add_written(module_->statements(), names);
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

std::vector<const PyNode*> EasyconfigDraft::writers(std::string_view name) const {
  const auto found = writers_.find(name);
  return found != writers_.end() ? found->second : std::vector<const PyNode*>{};
}

std::map<std::string_view, const PyNode*> EasyconfigDraft::entries(const Strings& parameters) const {
  std::map<std::string_view, const PyNode*> found;
  for (const auto& parameter : parameters) {
    for (const PyNode* statement : writers(parameter)) {
      statement->walk([&](const PyNode& node) {
        if ((node.kind != Kind::tuple && node.kind != Kind::list) || node.child(1) == nullptr) return;
        const auto named = node.first->kind == Kind::name ? variable(node.first->source) : std::nullopt;
        found.emplace(named && named->is_text() ? named->text : literal_text(*node.first), &node);
      });
    }
  }
  return found;
}

const PyNode* EasyconfigDraft::entry(const Strings& parameters, std::string_view name) const {
  const auto all = entries(parameters);
  const auto found = all.find(name);
  return found != all.end() ? found->second : nullptr;
}

std::optional<std::string_view> EasyconfigDraft::own_lines(std::string_view span) const {
  const std::string_view all = *text_;
  const std::size_t start = all.substr(0, offset(span)).rfind('\n') + 1;
  const std::size_t after = all.find_first_not_of(" \t,", offset(span) + span.size());
  if (all.find_first_not_of(" \t", start) != offset(span) || (all[after] != '\n' && all[after] != '#')) return {};
  return all.substr(start, all.find('\n', after) + 1 - start);
}

std::string_view EasyconfigDraft::with_comments(const PyNode& statement) const {
  const auto lines = own_lines(statement.source);
  if (!lines)
    throw PythonFault{fmt::format("line {} holds several statements", line_at(*text_, statement.source.data()))};
  const std::string_view all = *text_;
  std::size_t start = offset(*lines);
  while (start > 0) {
    const std::size_t above = all.substr(0, start - 1).rfind('\n') + 1;
    if (all[above] != '#') break;
    if (above == 0) return *lines;  // the file's heading
    start = above;
  }
  return all.substr(start, offset(*lines) + lines->size() - start);
}

void EasyconfigDraft::insert_before(const Strings& parameters, const std::string& lines) {
  for (const auto& parameter : parameters) {
    const auto found = writers(parameter);
    if (!found.empty()) return replace(with_comments(*found.front()).substr(0, 0), lines);
  }
  load(*text_ + lines);
}

void EasyconfigDraft::take(const std::string& name, const EasyconfigDraft& donor) {
  Strings taken;
  take(name, donor, "", taken);
}

void EasyconfigDraft::take(const std::string& name, const EasyconfigDraft& donor, const std::string& user,
                           Strings& taken) {
  if (is_among(name, taken)) return;
  if (taken.size() == most_python_nesting) throw PythonFault{name + " is made of too many variables"};
  taken.push_back(name);
  const auto theirs = donor.writers(name);
  const auto ours = writers(name);
  // A comment on a patch is about that patch, so it goes with it.
  if (ours.size() == 1 && theirs.size() == 1 && name != "patches") {
    Edits edits;
    align(*ours.front(), *theirs.front(), edits);
    std::string text = *text_;
    for (auto edit = edits.rbegin(); edit != edits.rend(); ++edit)
      text.replace(offset(edit->first), edit->first.size(), edit->second);
    load(std::move(text));
  } else {
    std::string lines;
    for (const PyNode* statement : theirs) lines += donor.with_comments(*statement);
    for (std::size_t left = ours.size(); left > 1; --left) replace(with_comments(*writers(name).back()), "");
    if (!ours.empty()) replace(with_comments(*writers(name).front()), lines);
    if (ours.empty() && !lines.empty())
      insert_before({user, name == "easyblock" ? "name" : "checksums", "sanity_check_paths", "moduleclass"}, lines);
  }
  for (const PyNode* statement : theirs) {
    statement->walk([&](const PyNode& node) {
      if (node.kind == Kind::name && !is_identity(node.source) && !donor.writers(node.source).empty())
        take(std::string(node.source), donor, name, taken);
      if (node.kind != Kind::string || !literal_text(node).empty()) return;
      for (const auto& parameter : donor.parameters()) {  // those in an f-string
        if (!is_identity(parameter) && contains(node.source, "{" + parameter)) take(parameter, donor, name, taken);
      }
    });
  }
}

void EasyconfigDraft::set(const std::string& name, const std::string& source) {
  const auto found = writers(name);
  if (found.size() == 1 && found.front()->kind == Kind::assignment && found.front()->first->source == name &&
      found.front()->first->next == found.front()->last)
    return replace(found.front()->last->source, source);
  const std::string line = fmt::format("{} = {}\n", name, source);
  const auto before = found.empty() ? writers(name.ends_with("dependencies") ? "toolchain" : "version") : found;
  if (before.empty()) return load(*text_ + line);
  const std::string_view lines = with_comments(*before.back());
  replace(lines.substr(lines.size()), line);
}

void EasyconfigDraft::set_text(const PyNode& node, std::string_view value, bool follow) {
  if (follow && node.kind == Kind::name && !is_identity(node.source)) {
    const auto found = writers(node.source);
    if (found.size() == 1 && found.front()->kind == Kind::assignment && found.front()->last->kind == Kind::string)
      return set_text(*found.front()->last, value, false);
  }
  replace(node.source, python_literal(value, node.source.starts_with('"') ? '"' : '\''));
}

void EasyconfigDraft::append_item(const PyNode& container, std::string_view source) {
  if (container.last == nullptr) return replace(container.source.substr(1, 0), source);
  const std::string_view last = container.last->source;
  const auto lines = own_lines(last);
  if (!lines) return replace(last.substr(last.size()), fmt::format(", {}", source));
  const std::string_view indent = lines->substr(0, offset(last) - offset(*lines));
  const std::string_view rest = lines->substr(indent.size() + last.size());
  replace(rest, fmt::format("{}{}{}{},\n", trim(rest).starts_with(',') ? "" : ",", rest, indent, source));
}

void EasyconfigDraft::remove_item(const PyNode& item) {
  if (const auto lines = own_lines(item.source)) return replace(*lines, "");
  const std::string_view all = *text_;
  std::size_t from = offset(item.source);
  std::size_t to = all.find_first_not_of(' ', from + item.source.size());
  if (all[to] == ',') {
    to = all.find_first_not_of(' ', to + 1);
  } else if (const std::size_t before = all.find_last_not_of(' ', from - 1); all[before] == ',') {
    from = before;
  }
  replace(all.substr(from, to - from), "");
}

}  // namespace shunter
