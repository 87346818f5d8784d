// Writing where the user says, without harm to what is there. file.h declares these functions.
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <optional>
#include <random>
#include <vector>

#include "recorder/archive/file.h"
#include "recorder/model/error.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;

/// Where a path leads, through its symbolic links.
struct Destination {
  fs::path path;  ///< It need not exist.
  /// Whether `path` is /proc/PID/fd/N. Opening that afresh would lose the place and the flags of the
  /// descriptor, and following it would take a log for a file to replace.
  bool is_descriptor = false;
  std::optional<int> own_descriptor;
};

bool lists_descriptors(const fs::path& folder) {
  struct statfs system{};
  return folder.filename() == "fd" && ::statfs(folder.c_str(), &system) == 0 &&
         system.f_type == PROC_SUPER_MAGIC;
}

Destination destination_of(fs::path path) {
  if (path == kStandardStream) return {"/proc/self/fd/1", true, STDOUT_FILENO};
  constexpr int kMostLinks = 40;  // As in Linux.
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(path, error).parent_path(), error);
    if (lists_descriptors(folder)) {
      const std::string name = path.filename();
      int number = -1;
      const bool ours =
          (folder == fs::canonical("/proc/self/fd", error) ||
           folder == fs::canonical("/proc/thread-self/fd", error)) &&
          std::from_chars(name.data(), name.data() + name.size(), number).ptr == name.data() + name.size();
      return {path, true, ours ? std::optional(number) : std::nullopt};
    }
    const fs::path target = fs::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / target;
  }
  return {path};
}

/// Everything in a word of a command line that could be the name of a file.
std::vector<std::string_view> file_names_in(std::string_view word) {
  std::vector<std::string_view> names{word};
  if (const std::size_t sign = word.find('='); sign != std::string_view::npos) {
    names.push_back(word.substr(sign + 1));
  }
  constexpr std::string_view kShellSeparators = " \t\n;&|<>()'\"`=";
  for (std::size_t start = 0, end = 0; start < word.size(); start = end + 1) {
    end = std::min(word.find_first_of(kShellSeparators, start), word.size());
    if (end > start && end - start < word.size()) names.push_back(word.substr(start, end - start));
  }
  return names;
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code error;
  return destination_of(path).is_descriptor || fs::is_other(fs::status(path, error));
}

void check_overwrite(const fs::path& output, std::span<const std::string> inputs, const fs::path& folder) {
  const Destination destination = destination_of(output);
  struct stat old{};
  if (::stat(destination.path.c_str(), &old) != 0 || !S_ISREG(old.st_mode)) return;

  const auto refuse = [&](std::string_view what) {
    throw Error(fmt::format("{} is {}, so it is not overwritten: name another file",
                            output == kStandardStream ? "standard output" : output.string(), what));
  };
  const auto is_output = [&](const struct stat& file) {
    return file.st_dev == old.st_dev && file.st_ino == old.st_ino;
  };
  std::error_code error;
  if (const fs::path name = fs::canonical(destination.path, error).filename();
      name == kDataFile || name == kLockFile) {
    refuse("an archive's own file");
  }
  struct stat input{};
  if (::fstat(STDIN_FILENO, &input) == 0 && is_output(input)) refuse("this command's standard input");
  if (!destination.is_descriptor) {
    if ((old.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0) refuse("an executable");
    // Renaming asks only the folder's permission, and root needs none, so both the mode and our right count.
    if ((old.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
        ::faccessat(AT_FDCWD, destination.path.c_str(), W_OK, AT_EACCESS) != 0) {
      refuse("read-only");
    }
  }
  for (const std::string& word : inputs) {
    for (const std::string_view name : file_names_in(word)) {
      const fs::path path = folder / name;
      if (::stat(path.c_str(), &input) != 0 || !is_output(input)) continue;
      // A program that is told to log to /dev/stdout shares the stream with us, and loses nothing.
      if (destination.is_descriptor && destination_of(path).is_descriptor) continue;
      refuse("an input of this command, or of the tested program");
    }
  }
}

void write_file(const fs::path& path, const std::function<void(const File&)>& write) {
  check_overwrite(path, {});
  const Destination destination = destination_of(path);
  if (destination.own_descriptor) {
    const fs::path name = path == kStandardStream ? "standard output" : path;
    // A descriptor that closes on exec was not inherited: it is one of this program's own files.
    if (::fcntl(*destination.own_descriptor, F_GETFD) != 0) throw_file_error("write", name, EBADF);
    write(File(*destination.own_descriptor, name));
    return;
  }
  // The kernel follows the links here, so it may refuse a loop, or a stranger's link in /tmp.
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) throw_file_error("write", path, errno);
  if (destination.is_descriptor || (exists && !S_ISREG(old.st_mode))) {
    write(File(path, O_WRONLY | O_APPEND | O_NOCTTY));
    return;
  }
  Replacement next(
      destination.path,
      destination.path.parent_path() / fmt::format(".reweave-{:08x}.part", std::random_device{}()),
      kOrdinaryMode);
  write(next.file());
  next.commit();
}

void write_file(const fs::path& path, std::string_view bytes) {
  write_file(path, [&](const File& file) { file.write(bytes); });
}

}  // namespace reweave::recorder
