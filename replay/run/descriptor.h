// Descriptors without a path: sockets and files in memory.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace reweave::replay {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }
  /// A path by which this process and its children can open the same file afresh.
  [[nodiscard]] std::string path() const;

 private:
  int number_ = -1;
};

/// Returns `result`, or if it is negative throws Error("cannot ACTION: the meaning of errno").
int checked(long result, std::string_view action);

/// These are closed on exec.
Descriptor memory_file(const char* name);
std::pair<Descriptor, Descriptor> socket_pair();

/// Of this process's descriptor `number`.
Descriptor duplicate(int number);

/// Whether both are open on one file or pipe.
bool is_same_file(const Descriptor& first, const Descriptor& second);

/// Up to `size` bytes of a file.
std::string read_at(const Descriptor& file, std::size_t offset, std::size_t size);
std::size_t size_of(const Descriptor& file);

/// The most of a program's output that a recording keeps.
inline constexpr std::size_t kMostOutputBytes = std::size_t{2} << 20;

/// All of a file, or its first and last `most / 2` bytes around a line that says how much was left out.
std::string read_ends(const Descriptor& file, std::size_t most);

}  // namespace reweave::replay
