// What lets a run resume: a hidden file in the output folder, with a line for each finished result.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.hpp"

namespace foveal::cli {

inline std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

/// Changes whenever the file does, even if its time is then set back.
std::string state_of(const std::filesystem::path& file);

/// A line is a hash of all that decides a result, and of the result's own state. So a result is
/// kept only if the same work made it from the same input, and nothing has touched it since.
/// Threads may share it, and so may runs.
class Journal {
 public:
  /// `recipe` has the pipeline, and each option that changes a result.
  Journal(const std::filesystem::path& folder, std::string recipe, bool resume);

  static bool is_in(const std::filesystem::path& folder);
  /// Whether its folder takes capital and small letters as the same.
  bool ignores_case() const;

  /// `name` is the result's, within the folder. Always false unless resuming.
  bool has(const std::filesystem::path& name, const std::string& input_state) const;
  void add(const std::filesystem::path& name, const std::string& input_state) const;

 private:
  std::size_t line_for(const std::filesystem::path& name, const std::string& input_state) const;

  std::filesystem::path folder_;
  std::string recipe_;
  io::File file_;
  /// Sorted.
  std::vector<std::size_t> finished_;
};

}  // namespace foveal::cli
