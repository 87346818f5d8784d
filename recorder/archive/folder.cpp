#include "recorder/archive/folder.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>

#include "recorder/archive/file.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIgnoreFile = ".gitignore";

bool holds_other_files(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (name != kLockFile && name != kNextFile && name != kIgnoreFile) return true;
  }
  return static_cast<bool>(error);
}

}  // namespace

void make_private_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::is_directory(folder, error)) return;
  // The parent of "a/b/" and of "a/b/." would be the folder itself.
  fs::path last = folder;
  while (last.has_parent_path() && last.has_relative_path() &&
         (!last.has_filename() || last.filename() == ".")) {
    last = last.parent_path();
  }
  error.clear();
  if (last.has_parent_path()) fs::create_directories(last.parent_path(), error);
  if (error) throw_file_error("create the archive", folder, error.value());
  if (::mkdir(last.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    throw_file_error("create the archive", folder, errno);
  }
}

void ignore_in_git(const fs::path& folder) {
  const fs::path path = folder / kIgnoreFile;
  const bool shared = holds_other_files(folder);
  // An empty one in a folder of our own was left by a process that was killed here.
  if (struct stat old{}; ::lstat(path.c_str(), &old) == 0 && (shared || old.st_size != 0)) return;
  std::string text = fmt::format("# A reweave archive.\n/{}\n/{}\n/{}\n", kDataFile, kNextFile, kLockFile);
  // Among the user's files it stays visible, since they may add to it and want to commit it.
  if (!shared) text += fmt::format("/{}\n", kIgnoreFile);
  File(path, O_WRONLY | O_CREAT | O_NOFOLLOW, path, shared ? kOrdinaryMode : kPrivateMode).write(text);
}

mode_t lock_file_mode(const fs::path& folder) {
  struct stat data{};
  return ::stat((folder / kDataFile).c_str(), &data) == 0 ? (data.st_mode & kOrdinaryMode) | kPrivateMode
                                                          : kPrivateMode;
}

}  // namespace reweave::recorder
