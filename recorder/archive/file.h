// Files and folders, as far as durability and locking need more than the standard library gives.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace reweave::recorder {

/// The names that LMDB gives to the files in an archive's folder.
inline constexpr std::string_view kDataFile = "data.mdb";
inline constexpr std::string_view kLockFile = "lock.mdb";
/// The data file while it is being created or compacted.
inline constexpr std::string_view kNextFile = "data.mdb.new";

/// Where a user names a file: standard input or output.
inline constexpr std::string_view kStandardStream = "-";

/// For a new file, before the umask: anyone may use it, or only its owner.
inline constexpr mode_t kOrdinaryMode = 0666;
inline constexpr mode_t kPrivateMode = 0600;

/// An open descriptor, closed on exec. Every method throws Error, naming the path.
class File {
 public:
  File(const std::filesystem::path& path, int flags) : File(path, flags, path) {}
  /// Messages call the file `name`.
  File(const std::filesystem::path& path, int flags, std::filesystem::path name, mode_t mode = kOrdinaryMode);
  /// Duplicates `descriptor`.
  File(int descriptor, std::filesystem::path name);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }
  void write(std::string_view bytes) const;
  void sync() const;
  /// Takes a flock(2) lock. Returns false only if `operation` has LOCK_NB and the lock is taken.
  bool lock(int operation) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

/// A file that takes the place of `target` whole or not at all, even if the machine stops.
class Replacement {
 public:
  /// Writes go to `temporary`, which is in the target's folder and is the caller's alone. The file gets
  /// the target's owner and mode, or `new_mode` if there is no target yet.
  Replacement(std::filesystem::path target, std::filesystem::path temporary, mode_t new_mode);
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  [[nodiscard]] const File& file() const { return file_; }
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  File file_;
  bool committed_ = false;
};

/// Whether what is written to `path` cannot be replaced later: kStandardStream, a pipe, a device, or the name
/// of an open descriptor, such as /dev/stdout.
bool is_stream(const std::filesystem::path& path);

/// Throws Error if `output` is an existing regular file that is read-only, executable, standard input, an
/// archive's own file, or the same file as one that `inputs` name. They are the words of a command line that
/// runs in `folder`. A word names a file as a whole, after an `=`, or as a word of a shell's script.
/// The mode of a file behind an open descriptor does not count, since the user has opened it for us.
void check_overwrite(const std::filesystem::path& output, std::span<const std::string> inputs,
                     const std::filesystem::path& folder = {});

/// Writes a file that the user named, if check_overwrite allows it. A stream is written from where it stands.
/// Any other file, also behind a symbolic link, is replaced whole or not at all.
void write_file(const std::filesystem::path& path, const std::function<void(const File&)>& write);
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws Error("cannot ACTION PATH: the meaning of `code`").
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path, int code);

}  // namespace reweave::recorder
