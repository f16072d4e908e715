#include "megatron/gpus.hpp"

namespace shunter {
namespace {

constexpr std::string_view gpu_table =
#include "data/gpus.tsv.inc"
    ;

GpuModel read_row(const std::vector<std::string_view>& row) {
  const auto figure = [&](std::size_t column) { return parse_double(row.at(column)).value_or(0); };
  const auto capability = split(row.at(3), '.');
  GpuModel gpu{std::string(row.at(0)),
               std::string(row.at(1)),
               std::string(row.at(2)),
               parse_int(capability.at(0)).value_or(0),
               figure(4) * (1 << 20),
               {figure(5) * 1e12, figure(6) * 1e12, figure(7) * 1e12, figure(8) * 1e12},
               figure(9),
               {}};
  for (const auto recipe : words(row.at(10))) {
    if (recipe != "-") gpu.recipes.emplace_back(recipe);
  }
  return gpu;
}

}  // namespace

MatrixPrecision matrix_precision(const MegatronArgs& args) {
  if (!args.text("fp4").empty()) return MatrixPrecision::fp4;
  if (!args.text("fp8").empty()) return MatrixPrecision::fp8;
  return args.flag("bf16") || args.flag("fp16") ? MatrixPrecision::bf16 : MatrixPrecision::fp32;
}

std::string_view name_of(MatrixPrecision precision) {
  return words("fp32 bf16 fp8 fp4").at(static_cast<std::size_t>(precision));
}

double GpuModel::peak_flops(MatrixPrecision precision) const { return peaks.at(static_cast<std::size_t>(precision)); }

const std::vector<GpuModel>& gpu_models() {
  static const std::vector<GpuModel> models = [] {
    std::vector<GpuModel> rows;
    for (const auto line : split(gpu_table, '\n')) {
      if (!line.empty() && !line.starts_with('#')) rows.push_back(read_row(split(line, '\t')));
    }
    return rows;
  }();
  return models;
}

Expected<const GpuModel*> find_gpu_model(std::string_view name) {
  const std::string wanted = lower(trim(name));
  Strings names;
  for (const auto& gpu : gpu_models()) {
    if (gpu.name == wanted) return &gpu;
    names.push_back(gpu.name);
  }
  return fail(fmt::format("unknown GPU '{}'", excerpt(name, 40)),
              suggest(wanted, names, "the known ones are " + join(names, ", ")));
}

}  // namespace shunter
