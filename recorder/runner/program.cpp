#include "recorder/runner/program.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "engine/protocol/lane.h"
#include "recorder/model/error.h"
#include "recorder/runner/sanitizers.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;

/// Out of the way of the descriptors that a shell script redirects, and the same in every launch.
constexpr int kControlDescriptor = 239;
constexpr int kGraceMilliseconds = 2000;

bool is_executable(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

fs::path locate(const Launch& launch) {
  const std::string& name = launch.command.front();
  std::error_code ignored;
  if (name.find('/') != std::string::npos) {
    fs::path path = fs::path(launch.directory) / name;
    if (!fs::exists(path, ignored)) throw Error(fmt::format("cannot run {}: no such file", name));
    if (!is_executable(path)) throw Error(fmt::format("cannot run {}: it is not an executable file", name));
    return path;
  }
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable != nullptr ? variable : "/usr/local/bin:/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path path = fs::path(launch.directory) / folder / name; is_executable(path)) return path;
  }
  const bool is_here = is_executable(fs::path(launch.directory) / name);
  throw Error(fmt::format("cannot run {}: it is not in PATH{}", name, is_here ? "; write ./" + name : ""));
}

template <class Record>
bool read_record(std::ifstream& file, std::uint64_t offset, Record& record) {
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(&record), sizeof record).good();
}

/// Null if the loader would honour LD_PRELOAD.
const char* obstacle_to_preloading(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0) {
    return "it is setuid or setgid, so the loader ignores the engine; run a copy without that bit";
  }
  if (has_thread_sanitizer(path)) {
    return "it is linked with ThreadSanitizer's runtime; build it with `reweave cc COMPILER ARGS...` instead";
  }
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header{};
  if (!read_record(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return nullptr;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) return "it is not for x86-64";
  for (std::uint64_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (!read_record(file, header.e_phoff + index * sizeof segment, segment)) return "the file is cut short";
    if (segment.p_type == PT_INTERP) return nullptr;
  }
  return "it is statically linked, so the engine cannot be loaded into it; link it without -static";
}

/// The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them.
std::string preloadable_engine() {
  const fs::path engine = engine_path();
  if (engine.native().find_first_of(" :$") == std::string::npos) return engine;
  static const Descriptor kFolder(
      checked(open(engine.parent_path().c_str(), O_PATH | O_CLOEXEC), "open the engine's folder"));
  return kFolder.path() / engine.filename();
}

[[noreturn]] void become_program(const fs::path& path, const Launch& launch, const Variables& variables) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A container may forbid this. Runs are forks of one process and still agree; only later replays suffer.
  personality(static_cast<unsigned long>(personality(0xffffffff)) | ADDR_NO_RANDOMIZE);
  std::signal(SIGXFSZ, SIG_DFL);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> words;
  words.reserve(launch.command.size() + 1);
  for (const std::string& word : launch.command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  if (chdir(launch.directory.c_str()) == 0) execv(path.c_str(), words.data());
  std::perror(path.c_str());
  _exit(127);
}

}  // namespace

fs::path engine_path() {
  fs::path path =
      (fs::read_symlink("/proc/self/exe").parent_path() / "../lib/libreweave.so").lexically_normal();
  if (!fs::exists(path)) throw Error(fmt::format("the engine is missing: there is no {}", path.native()));
  return path;
}

fs::path find_program(const Launch& launch) {
  if (launch.command.empty()) throw Error("no program was given; name it after --");
  fs::path path = locate(launch);
  for (const fs::path& file : {path, fs::path(launch.wrapped)}) {
    if (const char* obstacle = obstacle_to_preloading(file)) {
      throw Error(
          fmt::format("cannot run {}: {}", file == path ? launch.command.front() : launch.wrapped, obstacle));
    }
  }
  return path;
}

Variables engine_variables(const Launch& launch, std::uint32_t cpus) {
  const char* preloaded = std::getenv("LD_PRELOAD");
  Variables variables{{"LD_PRELOAD", preloadable_engine()}, {kCpusVariable, std::to_string(cpus)}};
  if (preloaded != nullptr) variables["LD_PRELOAD"] += std::string(":") + preloaded;
  // OpenMP would spin for milliseconds before each wait, in vain while only one task runs.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) variables["OMP_WAIT_POLICY"] = "passive";
  if (!launch.test.empty()) variables[kTestVariable] = launch.test;
  if (!launch.wrapped.empty()) variables[kWrappedVariable] = launch.wrapped;
  add_sanitizer_options(variables);
  return variables;
}

Program::Program(const Launch& launch, Variables variables, const Descriptor& control) {
  const fs::path path = find_program(launch);
  variables[kControlVariable] = std::to_string(kControlDescriptor);
  pid_ = checked(fork(), "start the program");
  if (pid_ != 0) return;
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output_.number(), STDOUT_FILENO);
  dup2(output_.number(), STDERR_FILENO);
  dup2(control.number(), kControlDescriptor);
  fcntl(kControlDescriptor, F_SETFD, 0);
  become_program(path, launch, variables);
}

Program::~Program() {
  if (pid_ != 0) end();
}

int Program::end() {
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  pollfd ended{process.number(), POLLIN, 0};
  if (process.number() >= 0) poll(&ended, 1, kGraceMilliseconds);
  kill(-pid_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

std::string Program::output() const { return read_ends(output_, std::size_t{1} << 16); }

}  // namespace reweave::recorder
