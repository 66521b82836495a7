#include "run.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "foveal/pipeline.hpp"
#include "jobs.hpp"
#include "report.hpp"
#include "run_files.hpp"
#include "video.hpp"
#include "workers.hpp"

namespace foveal::cli {
namespace {

Pipeline read_pipeline(const std::string& argument) {
  std::error_code absent;
  // Text has dots and slashes only within parentheses, or in comments.
  const bool is_path = argument.find_first_of("./") != argument.npos &&
                       argument.find_first_of("(|#") == argument.npos;
  return is_path || std::filesystem::is_regular_file(argument, absent) ? Pipeline::load(argument)
                                                                       : Pipeline::parse(argument);
}

std::vector<Device> choose_devices(const std::vector<std::string>& names) {
  if (names.empty()) return {fastest_device()};
  std::vector<Device> chosen;
  const auto choose = [&](Device device) {
    if (std::count(chosen.begin(), chosen.end(), device) == 0) chosen.push_back(device);
  };
  for (const std::string& name : names) {
    const bool all = name.ends_with(":all");
    const Device first(all ? name.substr(0, name.rfind(':')) : name);
    choose(first);
    for (const Device device : all ? devices() : std::vector<Device>()) {
      if (device.kind() == first.kind()) choose(device);
    }
  }
  return chosen;
}

void explain(const Pipeline& pipeline, const RunOptions& options, Device device, bool from_files) {
  const std::string source = from_files ? first_input(options).string() : "a frame";
  const Tensor input = from_files ? read_image(source, {options.mode})
                                  : new_frame(options.size.empty() ? "1920x1080" : options.size,
                                              options.pixel_format);
  const std::string plan = pipeline.function().plan({input.to(device)}).text;
  fmt::print("Pipeline: {}\nInput:    {}, {} {}\n\n{}\n", pipeline.text(), source, input.dtype(),
             input.shape(), plan);
}

}  // namespace

bool run_pipeline(const RunOptions& options) {
  const Pipeline pipeline = read_pipeline(options.pipeline);
  const std::vector<std::string>& inputs = options.inputs;
  if (inputs.empty() && !options.explain) fail("name the files or folders, or - for raw video");
  const bool video = std::count(inputs.begin(), inputs.end(), kPipe) != 0;
  if (video ? inputs.size() > 1 || (!options.output.empty() && options.output != kPipe)
            : options.output == kPipe) {
    fail("raw video goes from the standard input to the standard output: give - for both, alone");
  }
  if (!video && !inputs.empty() && !options.size.empty()) {
    fail("--size is that of raw video; to resize files, use the step resize(width=, height=)");
  }

  if (options.threads) set_num_threads(*options.threads);
  const std::vector<Device> chosen = choose_devices(options.devices);
  for (const Device device : chosen) {
    say("Device: {}, {}{}", device.name(), device.description(),
        options.devices.empty() ? " (the fastest here; --device picks another)" : "");
  }
  if (options.explain) {
    explain(pipeline, options, chosen.front(), !video && !inputs.empty());
    return true;
  }
  // A GPU takes up to a second to start, in which the CPU can do hundreds of images.
  const bool cpu_stands_in = options.devices.empty() && chosen.front() != Device();
  Workers workers(pipeline, chosen, cpu_stands_in);
  return video ? run_on_video(options, workers) : run_on_files(options, workers);
}

void print_operators(const std::vector<std::string>& names) {
  const std::vector<StepDescription> all = Pipeline::operators();
  const auto print = [](const StepDescription& step, std::string_view summary) {
    fmt::print("{}\n    ", step.signature);
    for (const char c : summary) fmt::print("{}{}", c, c == '\n' ? "    " : "");
    fmt::print("\n");
  };
  for (const std::string& name : names) {
    const auto found = std::find_if(all.begin(), all.end(),
                                    [&](const StepDescription& step) { return step.name == name; });
    if (found == all.end()) {
      // The parser's error has the nearest name.
      Pipeline::parse(name);
      fail("'{}' is not the name of an operator", name);
    }
    print(*found, found->summary);
  }
  if (!names.empty()) return;
  for (const StepDescription& step : all)
    print(step, step.summary.substr(0, step.summary.find('\n')));
}

}  // namespace foveal::cli
