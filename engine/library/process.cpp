#include "engine/library/process.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "engine/base/environment.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

namespace fs = std::filesystem;

/// Not on the heap, where its length would move every block of the program's.
constinit std::array<char, PATH_MAX> directory_at_load{};

[[gnu::constructor]] void note_directory() {
  raw_syscall(SYS_getcwd, directory_at_load.data(), directory_at_load.size());
}

const link_map& own_module() {
  Dl_info info{};
  link_map* module = nullptr;
  dladdr1(&directory_at_load, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  return *module;
}

}  // namespace

std::string_view variable(const char* name) {
  const char* value = find_variable(environ, name);
  return value != nullptr ? value : "";
}

std::string first_directory() { return directory_at_load[0] == '/' ? directory_at_load.data() : "/"; }

// Unlike `argv`, the kernel's copy still has the flags that a framework took out.
std::vector<std::string> own_command() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  if (words.empty()) words.emplace_back();
  words.front() = fs::read_symlink("/proc/self/exe");
  return words;
}

std::string supervisor_path() {
  const fs::path library = fs::weakly_canonical(fs::path(first_directory()) / own_module().l_name);
  return library.parent_path().parent_path() / "bin/reweave";
}

void check_link_order() {
  for (const link_map* module = &own_module(); module != nullptr; module = module->l_prev) {
    const std::string_view path = module->l_name;
    if (path.find("/libtsan.so") != std::string_view::npos) {
      throw std::runtime_error(
          "the program is linked with ThreadSanitizer's runtime. To find data races, build it with "
          "reweave_instrument(TARGET) or `reweave cc COMPILER ARGS...` instead");
    }
    if (!path.ends_with("/libc.so.6")) continue;
    throw std::runtime_error(
        "libc was loaded before libreweave.so, so threads and clocks cannot be controlled. Link the "
        "executable itself with reweave::reweave (-Wl,--no-as-needed -lreweave), or set LD_PRELOAD");
  }
}

}  // namespace reweave::engine
