// Finding the input files, and naming their outputs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>

#include "io/file.hpp"
#include "run.hpp"

namespace foveal::cli {

struct Job {
  std::filesystem::path input;
  /// Of the output, within the output folder.
  std::filesystem::path name;
};

/// The files of a run. The list is kept in a temporary file, as it may have millions.
class Jobs {
 public:
  /// Reports a folder that it cannot list. Throws if there is nothing to do, if an output would
  /// replace an input, or if two inputs would share an output.
  explicit Jobs(const RunOptions& options);

  /// Also refuses outputs whose names differ only in case, for a disk that takes them as one.
  void refuse_shared_outputs(bool ignore_case);

  /// Threads may share it.
  std::optional<Job> next();

  std::int64_t count() const { return count_; }
  bool all_listed() const { return all_listed_; }
  /// Whether -o names the one output itself, and not a folder for it.
  bool to_one_file() const { return to_one_file_; }
  const std::filesystem::path& folder() const { return folder_; }

 private:
  void for_each(const std::function<void(const Job&)>& use);
  void refuse_to_replace_inputs();

  bool to_one_file_;
  std::filesystem::path folder_;
  io::File list_{std::tmpfile()};
  std::mutex mutex_;
  std::int64_t count_ = 0;
  bool all_listed_ = true;
};

/// The first image among the inputs.
std::filesystem::path first_input(const RunOptions& options);

}  // namespace foveal::cli
