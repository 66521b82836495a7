// Chains of one-image operators, written as text: "resize(width=640, height=360) | to_planar".
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "foveal/fuse.hpp"

namespace foveal {

struct PipelineStep;

/// An operator as a step of a pipeline.
struct StepDescription {
  std::string name;
  /// Without the image, which comes from the step before.
  std::string signature;
  /// What it does, and the values of its choices. The first line stands alone.
  std::string summary;
};

/// Fused, so it has the bits of its operators called one by one. Threads may share it.
class Pipeline {
 public:
  /// Throws InvalidArgument with the line and column of a mistake.
  static Pipeline parse(std::string_view text);
  /// Throws FileError if the file cannot be read, and InvalidArgument for a mistake in it.
  static Pipeline load(const std::filesystem::path& path);
  /// Those that can be a step, by name.
  static std::vector<StepDescription> operators();

  /// On one line. Equal texts mean equal pipelines.
  std::string text() const;
  /// What save() writes: the format's version, and a step on each line.
  std::string saved_text() const;
  /// Atomically.
  void save(const std::filesystem::path& path) const;

  /// For an image, a batch or a list. Refuses a last step with several results.
  Tensor operator()(const Tensor& x, const Tensor& out = {}) const;
  /// Takes the image, or the planes of a frame, and gives all the results of the last step.
  const FusedBase& function() const { return function_; }

  /// For foveal's own use.
  const std::vector<PipelineStep>& steps() const { return *steps_; }

 private:
  explicit Pipeline(std::vector<PipelineStep> steps);

  std::shared_ptr<const std::vector<PipelineStep>> steps_;
  FusedBase function_;
};

}  // namespace foveal
