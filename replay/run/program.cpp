#include "replay/run/program.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "engine/protocol/lane.h"
#include "engine/protocol/offer.h"
#include "recorder/model/error.h"
#include "replay/run/sanitizers.h"

namespace reweave::replay {
namespace {

namespace fs = std::filesystem;

bool is_executable(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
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

[[noreturn]] void become_program(const fs::path& path, const recorder::Launch& launch,
                                 const Variables& variables) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);  // A wrapper can still clean up.
  // A container may forbid this. Runs are forks of one process and still agree; only later replays suffer.
  personality(static_cast<unsigned long>(personality(0xffffffff)) | ADDR_NO_RANDOMIZE);
  // A shell has the last two ignored by what it starts in the background, which is how such a program is
  // known.
  for (const int signal : {SIGXFSZ, SIGINT, SIGQUIT}) std::signal(signal, SIG_DFL);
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
  if (!fs::exists(path))
    throw recorder::Error(fmt::format("the engine is missing: there is no {}", path.native()));
  return path;
}

void check_controllable(const fs::path& path, std::string_view name) {
  if (const char* obstacle = obstacle_to_preloading(path))
    throw recorder::Error(fmt::format("cannot run {}: {}", name, obstacle));
}

fs::path locate_program(const recorder::Launch& launch) {
  const std::string& name = launch.command.front();
  std::error_code ignored;
  if (name.find('/') != std::string::npos) {
    fs::path path = fs::path(launch.directory) / name;
    if (!fs::exists(path, ignored)) throw recorder::Error(fmt::format("cannot run {}: no such file", name));
    if (!is_executable(path))
      throw recorder::Error(fmt::format("cannot run {}: it is not an executable file", name));
    return path;
  }
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable != nullptr ? variable : "/usr/local/bin:/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path path = fs::path(launch.directory) / folder / name; is_executable(path)) return path;
  }
  const bool is_here = is_executable(fs::path(launch.directory) / name);
  throw recorder::Error(
      fmt::format("cannot run {}: it is not in PATH{}", name, is_here ? "; write ./" + name : ""));
}

fs::path find_program(const recorder::Launch& launch) {
  if (launch.command.empty()) throw recorder::Error("no program was given; name it after --");
  fs::path path = locate_program(launch);
  check_controllable(path, launch.command.front());
  return path;
}

fs::path explored_program(const recorder::Launch& launch) {
  return launch.wrapped.empty() ? find_program(launch) : fs::path(launch.wrapped);
}

Variables engine_variables(const recorder::Launch& launch, const Machine& machine) {
  const char* preloaded = std::getenv("LD_PRELOAD");
  Variables variables{{"LD_PRELOAD", preloadable_engine()}, {kCpusVariable, std::to_string(machine.cpus)}};
  if (machine.start_time) variables[kCpusVariable] += fmt::format(" {}", machine.start_time->count());
  if (preloaded != nullptr) variables["LD_PRELOAD"] += std::string(":") + preloaded;
  // OpenMP would spin for milliseconds before each wait, in vain while only one task runs.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) variables["OMP_WAIT_POLICY"] = "passive";
  if (!launch.test.empty()) variables[kTestVariable] = launch.test;
  add_sanitizer_options(variables);
  return variables;
}

Program::Program(const recorder::Launch& launch, Variables variables, const Descriptor& supervisor,
                 const Descriptor& input, const Descriptor& output) {
  const fs::path path = find_program(launch);
  struct stat socket{};
  fstat(supervisor.number(), &socket);
  variables[kCommandVariable] = fmt::format("{}{}", raw(Position::direct), socket.st_ino);
  pid_ = checked(fork(), "start the program");
  if (pid_ != 0) {
    handle_ = Descriptor(checked(syscall(SYS_pidfd_open, pid_, 0), "watch the program"));
    return;
  }
  // If this process lacks a standard stream, one of these has its number.
  const std::array sources{duplicate(input.number()), duplicate(output.number()),
                           duplicate(supervisor.number())};
  dup2(sources[0].number(), STDIN_FILENO);
  dup2(sources[1].number(), STDOUT_FILENO);
  dup2(sources[1].number(), STDERR_FILENO);
  dup2(sources[2].number(), kSupervisorDescriptor);
  fcntl(kSupervisorDescriptor, F_SETFD, 0);
  become_program(path, launch, variables);
}

Program::~Program() {
  if (pid_ != 0) end();
}

void Program::signal_group(int signal) const {
  kill(-pid_, signal);
  if (getpgid(pid_) != pid_) kill(pid_, signal);
}

int Program::end() {
  signal_group(SIGKILL);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

}  // namespace reweave::replay
