// Files for a test to work with.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace reweave::test {

/// A new folder, removed with its contents by the destructor.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// The path of something inside, as a word for a command.
  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// The path of a program that reweave_test_program built, from a name such as "archive/deadlock".
std::string program(std::string_view name);

}  // namespace reweave::test
