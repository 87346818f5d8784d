// Files and folders, as far as durability and locking need more than the standard library gives.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace reweave::recorder {

/// An open descriptor, closed on exec. Every method throws Error, naming the path.
class File {
 public:
  File(std::filesystem::path path, int flags);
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

/// Throws Error("cannot ACTION PATH: the meaning of `code`").
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path, int code);

}  // namespace reweave::recorder
