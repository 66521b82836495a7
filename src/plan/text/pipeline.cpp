#include "foveal/pipeline.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/atomic_file.hpp"
#include "plan/text/signatures.hpp"
#include "plan/text/step.hpp"

namespace foveal {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::size_t kMaxSteps = 256;
constexpr std::size_t kMaxTextBytes = 16 << 20;

/// A saved file begins "foveal pipeline 1". Text without that line is in the first format.
void read_version(text::Scanner& scanner) {
  if (scanner.peek().text != "foveal") return;
  scanner.take();
  if (scanner.peek().text != "pipeline") scanner.fail_expecting("'foveal pipeline' and a version");
  scanner.take();
  const text::Token version = scanner.expect(text::Token::Kind::number, "the format's version");
  if (version.text != std::to_string(kFormatVersion)) {
    scanner.fail_at(
        version.offset,
        fmt::format("this is format {}, and this foveal reads format {}; upgrade foveal",
                    text::quoted(version.text), kFormatVersion));
  }
}

std::string needs_a_choice(const PipelineStep& step) {
  return fmt::format("{} has several results; follow it with {}", step.op->name,
                     how_to_choose(*step.op));
}

std::vector<PipelineStep> read_steps(std::string_view source) {
  if (source.size() > kMaxTextBytes) fail("a pipeline's text is at most 16 MiB");
  text::Scanner scanner(source);
  read_version(scanner);
  std::vector<PipelineStep> steps;
  while (true) {
    const std::size_t offset = scanner.peek().offset;
    if (steps.size() == kMaxSteps)
      scanner.fail_at(offset, fmt::format("a pipeline has at most {} steps", kMaxSteps));
    const PipelineStep& step = steps.emplace_back(read_step(scanner));
    if (scanner.peek().kind == text::Token::Kind::end) return steps;
    if (!scanner.take_if('|') && !scanner.peek().starts_line)
      scanner.fail_expecting("'|' or a new line before the next step");
    if (step.gives_several()) scanner.fail_at(offset, needs_a_choice(step));
  }
}

std::vector<Tensor> apply_steps(const std::vector<PipelineStep>& steps,
                                std::span<const Values> arguments) {
  if (arguments.empty()) fail("a pipeline takes an image, or the planes of a frame");
  std::vector<Tensor> tensors(arguments.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) detail::unpack(arguments[i], i, tensors[i]);
  for (const PipelineStep& step : steps) {
    try {
      tensors = step.apply(tensors);
    } catch (const InvalidArgument& error) {
      fail("{} (the step at {})", error.what(), step.position);
    }
  }
  return tensors;
}

std::string print_steps(const std::vector<PipelineStep>& steps, std::string_view separator) {
  std::vector<std::string> texts;
  texts.reserve(steps.size());
  for (const PipelineStep& step : steps) texts.push_back(step.print());
  return fmt::to_string(fmt::join(texts, separator));
}

}  // namespace

Pipeline::Pipeline(std::vector<PipelineStep> steps)
    : steps_(std::make_shared<const std::vector<PipelineStep>>(std::move(steps))),
      function_([all = steps_](auto arguments) { return apply_steps(*all, arguments); },
                "pipeline") {}

Pipeline Pipeline::parse(std::string_view text) {
  try {
    return Pipeline(read_steps(text));
  } catch (const InvalidArgument& error) {
    fail("pipeline: {}", error.what());
  }
}

Pipeline Pipeline::load(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string source;
  std::array<char, 1 << 14> piece{};
  while (file && source.size() <= kMaxTextBytes) {
    file.read(piece.data(), piece.size());
    source.append(piece.data(), file.gcount());
  }
  if (!file && !file.eof())
    fail<FileError>("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  try {
    return Pipeline(read_steps(source));
  } catch (const InvalidArgument& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

std::vector<StepDescription> Pipeline::operators() {
  std::vector<StepDescription> all;
  for (const Operator* op : step_operators()) {
    const std::string parameters = print_parameters(std::span(op->parameters).subspan(1));
    all.push_back({std::string(op->name), fmt::format("{}({})", op->name, parameters),
                   summary_with_choices(*op)});
  }
  return all;
}

std::string Pipeline::text() const { return print_steps(*steps_, " | "); }

std::string Pipeline::saved_text() const {
  return fmt::format("foveal pipeline {}\n{}\n", kFormatVersion, print_steps(*steps_, "\n"));
}

void Pipeline::save(const std::filesystem::path& path) const {
  write_file_atomically(path, {saved_text()});
}

Tensor Pipeline::operator()(const Tensor& x, const Tensor& out) const {
  const PipelineStep& last = steps_->back();
  if (last.gives_several()) fail("pipeline: {}", needs_a_choice(last));
  return function_.run_one(std::array{Values(x)}, out);
}

}  // namespace foveal
