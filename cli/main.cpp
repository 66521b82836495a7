#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>

#include "demo.hpp"
#include "foveal/device.hpp"
#include "photos.hpp"
#include "report.hpp"
#include "run.hpp"
#include "video.hpp"
#include "workers.hpp"

namespace foveal::cli {
namespace {

void print_devices() {
  const Device fastest = fastest_device();
  for (const Device& device : devices()) {
    fmt::print("{:<9} {}{}\n", device.name(), device.description(),
               device == fastest ? " (default)" : "");
  }
  for (const MissingBackend& missing : missing_backends()) {
    fmt::print("{:<9} not available: {}\n", missing.name, missing.reason);
  }
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Apply a pipeline to files, folders or raw video");
  run->add_option("PIPELINE", options.pipeline, "Steps joined by |, or a file of them")->required();
  run->add_option("INPUT", options.inputs, "Image files and folders, or - for raw video");
  run->add_option("-o,--output", options.output,
                  "A folder; a file, for one input file; or - for raw video");
  run->add_option("--device", options.devices,
                  "cpu, cuda[:N|:all] or opencl[:N|:all], or several with commas (default: the "
                  "fastest)")
      ->delimiter(',')
      ->allow_extra_args(false);
  run->add_option("--threads", options.threads, "How many to work with (default: one per core)")
      ->check(CLI::Range(1, 1024));
  run->add_flag("--explain", options.explain,
                "Print the plan for the first input, and write nothing");

  CLI::Option* size = run->add_option("--size", options.size, "Of the frames, such as 1920x1080")
                          ->group("Raw video");
  run->add_option("--pixel-format", options.pixel_format,
                  pixel_format_names() + " (default: rgb24)")
      ->needs(size)
      ->group("Raw video");

  static const std::map<std::string, ReadMode> modes{
      {"unchanged", ReadMode::unchanged}, {"rgb", ReadMode::rgb}, {"gray", ReadMode::gray}};
  for (CLI::Option* option : {
           run->add_option("--format", options.format,
                           "The results' extension, such as png or npy (default: each input's)"),
           run->add_option("--quality", options.quality,
                           "For JPEG and WebP (default: 95, and lossless)")
               ->check(CLI::Range(1, 100)),
           run->add_option_function<std::string>(
                  "--mode", [&](const std::string& name) { options.mode = modes.at(name); },
                  "rgb and gray read every file as 8 bits without alpha (default: unchanged)")
               ->check(CLI::IsMember(modes)),
           run->add_flag("--resume", options.resume, "Keep the results that are up to date"),
       }) {
    option->group("Files")->excludes(size);
  }
  run->footer(R"~(Examples:
  foveal run "resize(short_side=256, antialias=true)" photos/ -o small/
  ffmpeg -i in.mp4 -f rawvideo -pix_fmt rgb24 - |
    foveal run "gaussian_blur(size=9)" - --size 1920x1080 |
    ffmpeg -f rawvideo -pix_fmt rgb24 -s 1920x1080 -r 30 -i - out.mp4

`foveal ops` lists the steps. A bad file is reported and skipped, and the exit status is then 1.)~");
  return run;
}

int run_command(int argc, char** argv) {
  CLI::App app("Fused kernels for camera perception on CUDA, OpenCL and the CPU.", "foveal");
  app.set_version_flag("--version", "foveal " FOVEAL_VERSION);
  app.require_subcommand(0, 1);
  app.add_subcommand("devices", "List the devices found, and say why the rest were not")
      ->callback(print_devices);

  DemoOptions options;
  CLI::App* demo =
      app.add_subcommand("demo", "Turn NV12 frames into a model's input, in one fused kernel");
  demo->add_option("INPUT", options.input,
                   "An image file, or a folder of them (default: a drawn scene)");
  demo->add_option("--device", options.device,
                   "cpu, cuda[:N] or opencl[:N] (default: the fastest)");
  demo->add_option("-o,--output", options.output, "The folder for the results (default: out)");
  demo->footer(fmt::format(
      "A folder is read in order of name, up to {} photos or {} megapixels. A file that cannot be\n"
      "read is reported and skipped, and the exit status is then 1.",
      kMaxPhotos, kMaxMegapixels));

  RunOptions run_options;
  const CLI::App* run = add_run(app, run_options);
  std::vector<std::string> names;
  CLI::App* ops = app.add_subcommand("ops", "List the operators that a pipeline can use");
  ops->add_option("NAME", names, "Those to describe in full");
  ops->callback([&] { print_operators(names); });

  CLI11_PARSE(app, argc, argv);
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return EXIT_FAILURE;
  }
  const bool done =
      run->parsed() ? run_pipeline(run_options) : !demo->parsed() || run_demo(options);
  return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace foveal::cli

int main(int argc, char** argv) {
  // So that a log has errors and progress in order.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  int status = EXIT_FAILURE;
  try {
    status = foveal::cli::run_command(argc, argv);
  } catch (const std::exception& error) {
    foveal::cli::report(error);
  }
  foveal::cli::pass_on_signal();
  return status;
}
