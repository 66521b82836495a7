#include "run_files.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/fail.hpp"
#include "folders.hpp"
#include "jobs.hpp"
#include "journal.hpp"
#include "progress.hpp"
#include "report.hpp"

namespace foveal::cli {
namespace {

/// Then no other file would fare better.
bool is_disk_full(const std::exception& error) {
  return std::ranges::any_of(std::array{ENOSPC, EDQUOT}, [&](int code) {
    return std::string_view(error.what()).ends_with(std::generic_category().message(code));
  });
}

void process(const std::filesystem::path& input, const std::filesystem::path& output,
             const RunOptions& options, const Workers::Apply& apply) {
  Tensor result;
  try {
    result = apply(read_image(input, {options.mode}));
  } catch (const InvalidArgument& error) {
    fail("cannot process {}: {}", input.string(), error.what());
  } catch (const OutOfMemory& error) {
    fail("cannot process {}: {}", input.string(), error.what());
  }
  make_folder(output.parent_path());
  try {
    write_image(output, result, {options.quality});
  } catch (const InvalidArgument& error) {
    fail("{} (--format picks the format)", error.what());
  }
}

}  // namespace

bool run_on_files(const RunOptions& options, Workers& workers) {
  Jobs jobs(options);
  make_folder(jobs.folder());
  std::optional<Journal> journal;
  if (!jobs.to_one_file()) {
    journal.emplace(jobs.folder(),
                    fmt::format("{} {} {} {}", FOVEAL_VERSION, workers.pipeline().text(),
                                static_cast<int>(options.mode), options.quality.value_or(0)),
                    options.resume);
    if (journal->ignores_case()) jobs.refuse_shared_outputs(true);
  }

  Progress progress("file", jobs.count());
  std::atomic<std::int64_t> written = 0;
  std::atomic<std::int64_t> kept = 0;
  std::atomic<std::int64_t> failed = 0;
  const auto step = [&](const Workers::Apply& apply) {
    const std::optional<Job> job = jobs.next();
    if (!job) return false;
    // Taken first, so that a change while the file is read is noticed next time.
    const std::string state = state_of(job->input);
    if (journal && journal->has(job->name, state)) {
      ++kept;
      progress.skip();
      return true;
    }
    try {
      process(job->input, jobs.folder() / job->name, options, apply);
      if (journal) journal->add(job->name, state);
      ++written;
    } catch (const DeviceError&) {
      throw;
    } catch (const Error& error) {
      if (is_disk_full(error)) throw;
      progress.report(error);
      ++failed;
    }
    progress.advance();
    return true;
  };
  try {
    workers.run(1, jobs.count(), step);
  } catch (const std::exception& error) {
    progress.report(error);
  }

  progress.clear();
  say("Wrote {} to {} in {:.2f} s{}", counted(written, "file"), options.output, progress.seconds(),
      workers.shares());
  if (kept != 0) say("Kept {} from before", counted(kept, "file"));
  if (failed != 0) say("Failed on {}", counted(failed, "file"));
  if (const std::int64_t left = jobs.count() - written - kept - failed; left != 0) {
    say("Stopped with {} to go; run it again with --resume", counted(left, "file"));
  }
  return written + kept == jobs.count() && jobs.all_listed();
}

}  // namespace foveal::cli
