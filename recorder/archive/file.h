// Files and folders, as far as durability and locking need more than the standard library gives.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace reweave::recorder {

/// The names that LMDB gives to the files in an archive's folder.
inline constexpr std::string_view kDataFile = "data.mdb";
inline constexpr std::string_view kLockFile = "lock.mdb";

/// Where a user names a file: standard input or output.
inline constexpr std::string_view kStandardStream = "-";

/// An open descriptor, closed on exec. Every method throws Error, naming the path.
class File {
 public:
  File(const std::filesystem::path& path, int flags) : File(path, flags, path) {}
  /// Messages call the file `name`.
  File(const std::filesystem::path& path, int flags, std::filesystem::path name);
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
  /// Writes go to `temporary`, which is in the target's folder and is the caller's alone.
  Replacement(std::filesystem::path target, std::filesystem::path temporary);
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

/// Writes a file that the user named: whole or not at all, or directly if it is a pipe, a device, a link or
/// kStandardStream.
void write_file(const std::filesystem::path& path, const std::function<void(const File&)>& write);
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws Error("cannot ACTION PATH: the meaning of `code`").
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path, int code);

}  // namespace reweave::recorder
