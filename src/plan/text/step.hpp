// One operator of a pipeline, with its arguments.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/text/literal.hpp"

namespace foveal {

struct PipelineStep {
  const Operator* op = nullptr;
  /// For the parameters after the image.
  std::vector<text::Literal> arguments;
  /// Which of several results it passes on. Only a last step may give them all.
  std::optional<std::size_t> result;
  /// In the text, for messages.
  std::string position;

  bool gives_several() const { return op->returns_tuple() && !result; }
  std::string print() const;
  /// `inputs` are the image, or the planes of a frame. Only while tracing.
  std::vector<Tensor> apply(std::span<const Tensor> inputs) const;
};

/// The operators that take one image, by name.
const std::vector<const Operator*>& step_operators();

/// For a message about an operator with several results.
std::string how_to_choose(const Operator& op);

PipelineStep read_step(text::Scanner& scanner);

}  // namespace foveal
