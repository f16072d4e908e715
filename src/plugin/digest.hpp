#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// What a launcher and the plugin agree on.
namespace shunter {

inline constexpr const char* tuner_library_name = "libnccl-tuner-shunter.so";
inline constexpr const char* tuner_plugin_variable = "NCCL_TUNER_PLUGIN";
inline constexpr const char* tuner_table_variable = "NCCL_TUNER_CONFIG_FILE";
inline constexpr const char* tuner_digest_variable = "SHUNTER_TUNER_DIGEST";
inline constexpr const char* tuner_record_variable = "NCCL_TUNER_PLUGIN_SAVE_REQUESTS";
inline constexpr const char* tuner_record_file_variable = "NCCL_TUNER_TUNING_FILE";

/// Below a run folder.
inline constexpr const char* tuner_run_table = "tuner/table.conf";
inline constexpr const char* tuner_run_recording = "tuner/requests.csv";

/// Sixteen hexadecimal digits and a NUL: FNV-1a of the file's bytes. It tells tables apart, and is not for security.
inline std::array<char, 17> table_digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  std::array<char, 17> digits{};
  for (std::size_t i = 16; i-- > 0; hash >>= 4) digits[i] = "0123456789abcdef"[hash & 15];
  return digits;
}

}  // namespace shunter
