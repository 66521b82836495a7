#include "journal.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "core/fail.hpp"
#include "foveal/io.hpp"
#include "report.hpp"

namespace foveal::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kJournalName = ".foveal-done";

[[noreturn]] void fail_to_write_journal(const fs::path& folder) {
  const std::string cause = last_error();
  fail<FileError>("cannot write {}: {}", (folder / kJournalName).string(), cause);
}

/// A run that is killed as it writes NAME leaves NAME.RANDOM.part, with 16 hexadecimal digits.
void remove_unfinished_files(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              error);
       entry != end(entry); entry.increment(error)) {
    const fs::path& path = entry->path();
    const std::string digits = path.stem().extension();
    if (path.extension() == ".part" && digits.size() == 17 &&
        digits.find_first_not_of("0123456789abcdef", 1) == digits.npos &&
        has_image_extension(path.stem().stem())) {
      unlink(path.c_str());
    }
  }
}

}  // namespace

std::string state_of(const fs::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return {};
  return fmt::format("{} {} {}.{} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

Journal::Journal(const fs::path& folder, std::string recipe, bool resume)
    : folder_(folder),
      recipe_(std::move(recipe)),
      file_(std::fopen((folder / kJournalName).c_str(), "a+e")) {
  if (!file_) fail_to_write_journal(folder);
  // Each run holds a shared lock, so that none takes away the files that another is writing.
  if (resume && flock(fileno(file_.get()), LOCK_EX | LOCK_NB) == 0) remove_unfinished_files(folder);
  flock(fileno(file_.get()), LOCK_SH);
  if (!resume) return;
  std::ifstream lines(folder / kJournalName);
  for (std::string line; std::getline(lines, line);) {
    std::from_chars(line.data(), line.data() + line.size(), finished_.emplace_back(), 16);
  }
  std::sort(finished_.begin(), finished_.end());
}

bool Journal::is_in(const fs::path& folder) {
  std::error_code absent;
  return fs::exists(folder / kJournalName, absent);
}

bool Journal::ignores_case() const {
  std::error_code absent;
  return fs::exists(folder_ / ".FOVEAL-DONE", absent);
}

std::size_t Journal::line_for(const fs::path& name, const std::string& input_state) const {
  return hash_of(
      fmt::format("{}\n{}\n{}\n{}", recipe_, input_state, name.native(), state_of(folder_ / name)));
}

bool Journal::has(const fs::path& name, const std::string& input_state) const {
  return !finished_.empty() &&
         std::binary_search(finished_.begin(), finished_.end(), line_for(name, input_state));
}

void Journal::add(const fs::path& name, const std::string& input_state) const {
  // One write, which others' cannot split. The break comes first, to end a line that was cut short.
  const std::string line = fmt::format("\n{:016x}", line_for(name, input_state));
  if (write(fileno(file_.get()), line.data(), line.size()) < 0) fail_to_write_journal(folder_);
}

}  // namespace foveal::cli
