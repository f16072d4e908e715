#include "fuzz.hpp"
#include "megatron/yaml_tree.hpp"

// What `check --fix` does to the text of a Bridge YAML.
void shunter::fuzz(std::string_view text) {
  const auto root = parse_yaml(text, "a.yaml");
  if (!root || root->kind != YamlNode::Kind::map) return;
  if (const YamlNode* model = root->find("model"); model != nullptr && model->kind != YamlNode::Kind::map) return;
  const auto edited = edit_yaml(text, {{{"model", "seq_length"}, 77}}, "a.yaml");
  if (!edited) return;
  const auto again = parse_yaml(edited->text, "a.yaml");
  require(again && again->json()["model"]["seq_length"] == 77, "an edit reads back");
}
