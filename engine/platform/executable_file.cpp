#include "engine/platform/executable_file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

using namespace std::string_view_literals;

/// Linux follows this many scripts whose interpreter is a script, and reads this much of each.
constexpr int kDeepestScript = 4;
constexpr std::size_t kScriptHeadBytes = 256;

/// Reads from a file that may be damaged. What lies beyond its end is empty, or zero.
struct ElfImage {
  [[nodiscard]] std::string_view part(std::uint64_t offset, std::uint64_t size) const {
    return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()), size);
  }

  template <class T>
  [[nodiscard]] T at(std::uint64_t offset) const {
    T value{};
    part(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// Zero if no segment meets the condition.
  [[nodiscard]] Elf64_Phdr find_segment(auto condition) const {
    const auto header = at<Elf64_Ehdr>(0);
    for (std::uint64_t index = 0; index < header.e_phnum; ++index) {
      if (const auto segment = at<Elf64_Phdr>(header.e_phoff + index * sizeof(Elf64_Phdr));
          condition(segment))
        return segment;
    }
    return {};
  }

  [[nodiscard]] std::string_view contents_of(Elf64_Word type) const {
    const Elf64_Phdr segment = find_segment([type](const Elf64_Phdr& each) { return each.p_type == type; });
    return part(segment.p_offset, segment.p_filesz);
  }

  /// The names of the libraries that it needs, and of the symbols that it imports and exports.
  [[nodiscard]] std::string_view dynamic_names() const {
    const ElfImage dynamic{contents_of(PT_DYNAMIC)};
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    for (std::size_t offset = 0; offset < dynamic.bytes.size(); offset += sizeof(Elf64_Dyn)) {
      const auto entry = dynamic.at<Elf64_Dyn>(offset);
      if (entry.d_tag == DT_STRTAB) address = entry.d_un.d_ptr;
      if (entry.d_tag == DT_STRSZ) size = entry.d_un.d_val;
    }
    const Elf64_Phdr segment = find_segment([address](const Elf64_Phdr& each) {
      return each.p_type == PT_LOAD && address - each.p_vaddr < each.p_filesz;
    });
    return part(segment.p_offset + (address - segment.p_vaddr), size);
  }

  [[nodiscard]] bool is_from_go() const {
    const auto has_go_note = [this](const Elf64_Phdr& each) {
      return each.p_type == PT_NOTE &&
             part(each.p_offset, each.p_filesz).find("\4\0\0\0Go\0\0"sv) != std::string_view::npos;
    };
    return find_segment(has_go_note).p_type != PT_NULL;
  }

  std::string_view bytes;
};

std::string_view obstacle_in_elf(const ElfImage& image) {
  const auto header = image.at<Elf64_Ehdr>(0);
  if (header.e_machine == EM_386) return "it is a 32-bit program";
  if (header.e_machine != EM_X86_64 || (header.e_type != ET_EXEC && header.e_type != ET_DYN)) return {};
  const std::string_view loader = image.contents_of(PT_INTERP);
  if (loader.empty()) return "it is linked statically";
  if (image.is_from_go()) return "Go starts its threads itself";
  const std::string_view names = image.dynamic_names();
  const auto has = [names](std::string_view name) { return names.find(name) != std::string_view::npos; };
  if (loader.find("/ld-linux-x86-64.so") == std::string_view::npos || !has("__libc_start_main"))
    return "it does not start through glibc";
  if (has("libtsan.so") || has("__tsan_get_current_fiber") || has("__msan_init"))
    return "it has the runtime of ThreadSanitizer or MemorySanitizer";
  if (has("reweave_explore")) return "it calls reweave::explore";
  return {};
}

/// The loader ignores LD_PRELOAD in such a program.
bool gains_privileges(long file, const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != raw_syscall(SYS_getuid)) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != raw_syscall(SYS_getgid)) ||
         raw_syscall(SYS_getuid) != raw_syscall(SYS_geteuid) ||
         raw_syscall(SYS_getgid) != raw_syscall(SYS_getegid) ||
         (raw_syscall(SYS_getuid) != 0 &&
          raw_syscall(SYS_fgetxattr, file, "security.capability", nullptr, 0) > 0);
}

// NOLINTNEXTLINE(misc-no-recursion)
std::string_view obstacle_in_file(int folder, const char* path, int depth) {
  if (depth > kDeepestScript || raw_syscall(SYS_faccessat, folder, path, X_OK) != 0) return {};
  const long file = raw_syscall(SYS_openat, folder, path, O_RDONLY | O_NONBLOCK);
  if (file < 0) return "it cannot be read";
  struct stat status{};
  raw_syscall(SYS_fstat, file, &status);
  const bool is_privileged = gains_privileges(file, status);
  const long address = raw_syscall(SYS_mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  raw_syscall(SYS_close, file);
  if (address < 0) return {};
  const std::string_view bytes(reinterpret_cast<const char*>(address),
                               static_cast<std::size_t>(status.st_size));
  std::string_view obstacle;
  if (bytes.starts_with(ELFMAG)) {
    obstacle = is_privileged ? "it runs with privileges of its own" : obstacle_in_elf({bytes});
  } else if (bytes.starts_with("#!")) {
    std::string_view line = bytes.substr(2, kScriptHeadBytes - 2);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    std::array<char, kScriptHeadBytes> interpreter{};
    line.copy(interpreter.data(), line.find_first_of(" \t\n"));
    obstacle = obstacle_in_file(AT_FDCWD, interpreter.data(), depth + 1);
  }
  raw_syscall(SYS_munmap, address, status.st_size);
  return obstacle;
}

}  // namespace

std::string_view obstacle_to_control(int folder, const char* path) {
  return obstacle_in_file(folder, path, 0);
}

}  // namespace reweave::engine
