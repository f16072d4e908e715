#pragma once

#include "base/error.hpp"
#include "megatron/args.hpp"

namespace shunter {

/// The format of a run's matrix products. FP16 counts as bf16: every known GPU runs them equally fast.
enum class MatrixPrecision { fp32, bf16, fp8, fp4 };

MatrixPrecision matrix_precision(const MegatronArgs& args);
std::string_view name_of(MatrixPrecision precision);

/// A row of data/gpus.tsv: one device as a rank sees it.
struct GpuModel {
  std::string name;          ///< lower case, "mi300a"
  std::string vendor;        ///< "nvidia" or "amd"
  std::string architecture;  ///< "sm_90", "gfx942"
  int capability_major = 0;  ///< as PyTorch reports it, on AMD too
  double memory_bytes = 0;
  std::vector<double> peaks;  ///< by MatrixPrecision
  double linked = 0;          ///< how many share the fast links
  Strings recipes;            ///< of FP8 and FP4, by Megatron's names

  /// Dense FLOP/s; 0 where the GPU lacks the precision.
  [[nodiscard]] double peak_flops(MatrixPrecision precision) const;
  [[nodiscard]] bool supports(MatrixPrecision precision) const { return peak_flops(precision) > 0; }
  [[nodiscard]] bool supports_recipe(std::string_view recipe) const { return is_among(recipe, recipes); }
};

/// With no GPU named, checks assume Hopper.
inline int capability_of(const GpuModel* gpu) { return gpu != nullptr ? gpu->capability_major : 9; }

const std::vector<GpuModel>& gpu_models();

/// In any letter case. The error suggests the nearest name, or lists them all.
Expected<const GpuModel*> find_gpu_model(std::string_view name);

}  // namespace shunter
