#include "jobs.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.hpp"
#include "io/text.hpp"
#include "journal.hpp"
#include "report.hpp"

namespace foveal::cli {
namespace {

namespace fs = std::filesystem;

/// The same for every name of one file, links included. Empty if there is no such file.
std::string identity_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return fmt::format("{}:{}", status.st_dev, status.st_ino);
}

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

/// Goes through the inputs and their subfolders, and follows links.
class Walk {
 public:
  /// `use` returns false to end the walk.
  Walk(const RunOptions& options, std::function<bool(const Job&)> use)
      : options_(options), use_(std::move(use)), output_(identity_of(options.output)) {}

  void run() {
    for (const fs::path input : options_.inputs) {
      if (!is_folder(input)) {
        found({input, input.filename()});
      } else if (options_.inputs.size() == 1) {
        list(input, {});
      } else {
        // Several folders each keep their name, as a shell's photos/* means them to.
        const fs::path whole = (fs::absolute(input) / "").lexically_normal();
        enter(input, whole.parent_path().filename());
      }
    }
    if (images_ == 0) {
      fail<FileError>("there are no images in {}; their names end in {}",
                      fmt::join(options_.inputs, ", "), fmt::join(image_extensions(), " "));
    }
  }

  std::int64_t ignored = 0;
  bool all_listed = true;

 private:
  void found(const Job& job) {
    ++images_;
    ended_ = ended_ || !use_(job);
  }

  void enter(const fs::path& folder, const fs::path& name) {
    if (identity_of(folder) != output_) return list(folder, name);
    // An output folder among the inputs is left out if it holds results, but not originals.
    if (Journal::is_in(folder)) return;
    const std::int64_t before = images_;
    list(folder, name);
    if (images_ == before) return;
    fail(
        "the output folder {} is among the inputs, and has images that are not results; choose "
        "another with -o",
        folder.string());
  }

  void list(const fs::path& folder, const fs::path& name) {
    const auto [place, is_new] = open_.insert(identity_of(folder));
    // A link to a folder above would never end.
    if (!is_new) return;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != end(entry) && !ended_;
         entry.increment(error)) {
      const fs::path leaf = entry->path().filename();
      // Hidden files include the "._photo.jpg" metadata that macOS leaves on memory cards.
      if (leaf.native().starts_with('.')) continue;
      if (std::error_code absent; entry->is_directory(absent)) {
        enter(entry->path(), name / leaf);
      } else if (has_image_extension(leaf)) {
        found({entry->path(), name / leaf});
      } else {
        ++ignored;
      }
    }
    if (error)
      report(FileError(fmt::format("cannot list {}: {}", folder.string(), error.message())));
    all_listed &= !error;
    open_.erase(place);
  }

  const RunOptions& options_;
  std::function<bool(const Job&)> use_;
  std::string output_;
  std::set<std::string> open_;
  std::int64_t images_ = 0;
  bool ended_ = false;
};

/// With its dot, or empty to keep each file's own.
std::string extension_for(const std::string& format) {
  if (format.empty()) return {};
  std::string extension = format.starts_with('.') ? format : "." + format;
  const std::vector<std::string> known = image_extensions();
  if (std::count(known.begin(), known.end(), io::lowered(extension)) == 0) {
    fail("--format must be one of {}, got '{}'", fmt::join(known, " "), format);
  }
  return extension;
}

bool names_one_file(const RunOptions& options) {
  if (options.output.empty()) fail("name the folder for the results with -o");
  if (!has_image_extension(options.output) || is_folder(options.output)) return false;
  if (options.inputs.size() > 1 || is_folder(options.inputs[0]) || !options.format.empty()) {
    fail(
        "-o {} names one file and its format, so it takes one input file and no --format; end "
        "it with / for a folder",
        options.output);
  }
  return true;
}

}  // namespace

Jobs::Jobs(const RunOptions& options) : to_one_file_(names_one_file(options)) {
  const auto require = [](bool stored) {
    if (!stored) fail<FileError>("cannot keep the list of files in /tmp: {}", last_error());
  };
  require(list_ != nullptr);
  const fs::path output = options.output;
  folder_ = to_one_file_ ? output.parent_path() : output;
  if (folder_.empty()) folder_ = ".";
  const std::string extension = extension_for(options.format);
  Walk walk(options, [&](Job job) {
    if (!extension.empty()) job.name.replace_extension(extension);
    if (to_one_file_) job.name = output.filename();
    for (const std::string& text : {job.input.native(), job.name.native()}) {
      require(std::fwrite(text.c_str(), text.size() + 1, 1, list_.get()) == 1);
    }
    ++count_;
    return true;
  });
  walk.run();
  require(std::fflush(list_.get()) == 0);
  all_listed_ = walk.all_listed;
  if (walk.ignored != 0) say("Ignored {}, not named as images", counted(walk.ignored, "file"));
  refuse_to_replace_inputs();
  refuse_shared_outputs(false);
}

std::optional<Job> Jobs::next() {
  const std::lock_guard lock(mutex_);
  std::array<std::string, 2> texts;
  for (std::string& text : texts) {
    for (int c = getc_unlocked(list_.get()); c != 0; c = getc_unlocked(list_.get())) {
      if (std::ferror(list_.get()) != 0) fail<FileError>("cannot read back the list of files");
      if (c == EOF) return {};
      text += static_cast<char>(c);
    }
  }
  return Job{texts[0], texts[1]};
}

void Jobs::for_each(const std::function<void(const Job&)>& use) {
  io::seek_to(list_.get(), 0);
  while (const std::optional<Job> job = next()) use(*job);
  io::seek_to(list_.get(), 0);
}

// Both checks hold only a hash of each file, and only while they run.

void Jobs::refuse_to_replace_inputs() {
  std::vector<std::size_t> inputs;
  inputs.reserve(count_);
  for_each([&](const Job& job) { inputs.push_back(hash_of(identity_of(job.input))); });
  std::sort(inputs.begin(), inputs.end());
  for_each([&](const Job& job) {
    const fs::path output = folder_ / job.name;
    const std::string identity = identity_of(output);
    if (identity.empty() || !std::binary_search(inputs.begin(), inputs.end(), hash_of(identity))) {
      return;
    }
    fail("the result of {} would overwrite an input, {}; choose another folder with -o",
         job.input.string(), output.string());
  });
}

void Jobs::refuse_shared_outputs(bool ignore_case) {
  // Links within the output folder may lead two names to one place.
  fs::path parent;
  fs::path real_parent;
  const auto place_of = [&](const Job& job) {
    const fs::path output = folder_ / job.name;
    if (output.parent_path() != parent) {
      parent = output.parent_path();
      std::error_code unreachable;
      real_parent = fs::weakly_canonical(fs::absolute(parent), unreachable);
      if (unreachable) real_parent = parent;
    }
    const std::string place = real_parent / output.filename();
    return hash_of(ignore_case ? io::lowered(place) : place);
  };
  std::vector<std::size_t> places;
  places.reserve(count_);
  for_each([&](const Job& job) { places.push_back(place_of(job)); });
  std::sort(places.begin(), places.end());
  const auto shared = std::adjacent_find(places.begin(), places.end());
  if (shared == places.end()) return;
  fs::path first;
  for_each([&](const Job& job) {
    if (place_of(job) != *shared) return;
    if (!first.empty()) {
      fail("{} and {} would both be written to {}; rename one, or run them to separate folders",
           first.string(), job.input.string(), (folder_ / job.name).string());
    }
    first = job.input;
  });
}

fs::path first_input(const RunOptions& options) {
  fs::path first;
  Walk(options, [&](const Job& job) {
    first = job.input;
    return false;
  }).run();
  return first;
}

}  // namespace foveal::cli
