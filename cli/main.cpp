#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "demo.hpp"
#include "foveal/device.hpp"
#include "photos.hpp"
#include "report.hpp"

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
                   "A JPEG or PNG file, or a folder of them (default: a drawn scene)");
  demo->add_option("--device", options.device,
                   "cpu, cuda[:N] or opencl[:N] (default: the fastest)");
  demo->add_option("-o,--output", options.output, "The folder for the results (default: out)");
  demo->footer(fmt::format(
      "A folder is read in order of name, up to {} photos or {} megapixels. A file that cannot be\n"
      "read is reported and skipped, and the exit status is then 1.",
      kMaxPhotos, kMaxMegapixels));

  CLI11_PARSE(app, argc, argv);
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return EXIT_FAILURE;
  }
  return !demo->parsed() || run_demo(options) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace foveal::cli

int main(int argc, char** argv) {
  // So that a log has errors and progress in order.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    return foveal::cli::run_command(argc, argv);
  } catch (const std::exception& error) {
    foveal::cli::report(error);
    return EXIT_FAILURE;
  }
}
