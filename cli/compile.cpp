// `reweave cc`: runs a compiler with ThreadSanitizer's instrumentation, and links the engine in place of
// ThreadSanitizer's runtime. cmake/ReweaveInstrument.cmake must add the same flags.
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <fstream>
#include <iterator>
#include <optional>

#include "cli/command.h"
#include "recorder/model/error.h"
#include "replay/run/descriptor.h"
#include "replay/run/program.h"

namespace reweave::cli {
namespace {

using recorder::Error;
using Words = std::vector<std::string>;

/// Response files may name each other, and themselves.
constexpr unsigned kMaxResponseFiles = 2000;

/// Options after which the compiler makes no executable or shared library.
constexpr auto kNoLinkOptions = std::to_array<std::string_view>(
    {"-c", "-S", "-E", "-M", "-MM", "-r", "-fsyntax-only", "--precompile", "--analyze", "--compile"});

/// Options whose value is the next word, which is then neither an input nor an option of the compiler's.
constexpr auto kOptionsWithValue = std::to_array<std::string_view>({"-o",          "-x",
                                                                    "-I",          "-L",
                                                                    "-D",          "-U",
                                                                    "-B",          "-u",
                                                                    "-T",          "-z",
                                                                    "-MF",         "-MT",
                                                                    "-MQ",         "-include",
                                                                    "-imacros",    "-isystem",
                                                                    "-iquote",     "-idirafter",
                                                                    "-isysroot",   "--sysroot",
                                                                    "-target",     "--param",
                                                                    "-Xlinker",    "-Xclang",
                                                                    "-Xassembler", "-Xpreprocessor",
                                                                    "-mllvm"});

constexpr auto kHeaderExtensions =
    std::to_array<std::string_view>({".h", ".hh", ".H", ".hp", ".hxx", ".hpp", ".HPP", ".h++", ".tcc"});

/// These need a runtime of their own that cannot share a program with this instrumentation.
constexpr auto kRivalSanitizers = std::to_array<std::string_view>({"address", "hwaddress", "memory", "leak"});

/// GCC expands these in place after it has instrumented the function, which would hide their accesses.
constexpr auto kExpandedFunctions =
    std::to_array<std::string_view>({"memcpy", "mempcpy", "memmove", "memset", "memcmp", "bzero", "strcpy",
                                     "stpcpy", "strncpy", "strcat", "strcmp", "strncmp"});

bool is_among(std::string_view word, const auto& list) { return std::ranges::find(list, word) != list.end(); }

/// As GCC and clang do: white space separates, quotes group, and a backslash keeps the next character.
Words split_response_file(std::istream& file) {
  Words words;
  std::optional<std::string> word;
  char quote = 0;
  for (char letter = 0; file.get(letter);) {
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      if (word) words.push_back(*std::exchange(word, std::nullopt));
      continue;
    }
    if (!word) word.emplace();
    if (letter == '\\') {
      if (file.get(letter)) *word += letter;
    } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote != 0 ? '\0' : letter;
    } else {
      *word += letter;
    }
  }
  if (word) words.push_back(*word);
  if (!words.empty() && words.front().starts_with("\xef\xbb\xbf")) words.front().erase(0, 3);
  return words;
}

void expand_response_files(const Words& words, Words& expanded, unsigned& files) {
  for (const std::string& word : words) {
    std::ifstream file;
    // Reading a pipe would leave nothing for the compiler.
    std::error_code ignored;
    if (word.starts_with('@') && std::filesystem::is_regular_file(word.substr(1), ignored)) {
      file.open(word.substr(1));
    }
    if (!file.is_open()) {
      expanded.push_back(word);
      continue;
    }
    if (++files > kMaxResponseFiles) throw Error(fmt::format("the response file {} names itself", word));
    const Words inner = split_response_file(file);
    file.close();
    expand_response_files(inner, expanded, files);
  }
}

/// What a command line asks the compiler for.
struct Request {
  bool has_input = false;
  bool has_linkable_input = false;
  bool stops_early = false;
  bool is_static = false;
  Words sanitizers;

  [[nodiscard]] bool links() const { return has_linkable_input && !stops_early; }
};

Words split_at_commas(const std::string& list) {
  Words items(1);
  for (const char letter : list) {
    if (letter == ',') {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

Request read_request(const Words& arguments) {
  Words words;
  unsigned files = 0;
  expand_response_files(arguments, words, files);
  Request request;
  std::string language = "none";
  for (auto at = words.begin(); at != words.end(); ++at) {
    const std::string& word = *at;
    if (is_among(word, kOptionsWithValue)) {
      if (++at == words.end()) break;
      if (word == "-x") language = *at;
    } else if (word.starts_with("-x")) {
      language = word.substr(2);
    } else if (word.starts_with("-fsanitize=")) {
      std::ranges::move(split_at_commas(word.substr(word.find('=') + 1)), back_inserter(request.sanitizers));
    } else if (word.starts_with("-fno-sanitize=")) {
      const Words removed = split_at_commas(word.substr(word.find('=') + 1));
      std::erase_if(request.sanitizers,
                    [&](const auto& name) { return is_among(name, removed) || is_among("all", removed); });
    } else if (word == "-" || !word.starts_with('-') || word.starts_with("-l")) {
      const bool is_header =
          language == "none" ? is_among(std::filesystem::path(word).extension().native(), kHeaderExtensions)
                             : language.ends_with("-header");
      request.has_input = true;
      request.has_linkable_input |= !is_header;
    } else {
      request.stops_early |= is_among(word, kNoLinkOptions);
      request.is_static |= word == "-static" || word == "--static" || word == "-static-pie";
    }
  }
  return request;
}

void check(const Request& request) {
  for (const std::string& name : request.sanitizers) {
    if (!is_among(name, kRivalSanitizers)) continue;
    throw Error(fmt::format(
        "-fsanitize={} cannot be combined with `reweave cc`; make two builds, and give each to `reweave run`",
        name));
  }
  if (request.is_static && request.links()) {
    throw Error("an instrumented program needs the shared libreweave.so; link it without -static");
  }
}

std::vector<char*> as_arguments(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void cannot_run(const std::string& program, int error) {
  throw Error(fmt::format("cannot run the compiler {}: {}", program, std::strerror(error)));
}

/// A name such as `cc` or `mpicxx` does not say.
bool is_clang(Words compiler) {
  compiler.emplace_back("--version");
  const replay::Descriptor output = replay::memory_file("compiler version");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, compiler.front().c_str(), &actions, nullptr,
                                 as_arguments(compiler).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) cannot_run(compiler.front(), error);
  waitpid(child, nullptr, 0);
  return replay::read_ends(output, 1 << 12).find("clang version") != std::string::npos;
}

Words added_flags(const Request& request, bool clang) {
  Words flags{"-fsanitize=thread"};
  if (clang) {
    // Without -mcx16, clang leaves 16-byte atomics to libatomic. An assembly source uses neither flag.
    flags.insert(flags.end(), {"-mcx16", "-fno-sanitize-link-runtime", "-Wno-unused-command-line-argument"});
  } else {
    flags.emplace_back("-Wno-tsan");  // It warns that ThreadSanitizer ignores fences. The engine does not.
    for (const std::string_view name : kExpandedFunctions)
      flags.push_back(fmt::format("-fno-builtin-{}", name));
  }
  if (!request.links()) return flags;
  const std::filesystem::path engine = replay::engine_path();
  // Link-time optimisation instruments only if the link has -fsanitize=thread, and then GCC adds -ltsan. This
  // folder has an empty stand-in.
  if (!clang) flags.push_back("-L" + (engine.parent_path() / "reweave").native());
  // The engine must come before the libraries whose functions it defines again.
  for (const std::string& word :
       Words{"--push-state", "--no-as-needed", engine, "--pop-state", "-rpath", engine.parent_path()}) {
    flags.insert(flags.end(), {"-Xlinker", word});
  }
  return flags;
}

}  // namespace

int compile(const Words& command) {
  if (command.empty() || command.front().starts_with('-')) {
    throw Error("name the compiler first, as in: reweave cc g++ -g -O1 test.cpp -o test");
  }
  // The compiler may come after a launcher of its own.
  const std::string first = std::filesystem::path(command.front()).filename();
  const bool has_launcher = command.size() > 1 && !command[1].starts_with('-') &&
                            is_among(first, std::array{"ccache", "sccache", "distcc", "icecc"});
  const auto arguments = command.begin() + (has_launcher ? 2 : 1);

  const Request request = read_request({arguments, command.end()});
  check(request);
  Words words(command.begin(), arguments);
  if (request.has_input)
    std::ranges::move(added_flags(request, is_clang({words.back()})), back_inserter(words));
  std::copy_if(arguments, command.end(), back_inserter(words),
               [](const std::string& word) { return word != "-static-libtsan"; });
  execvp(words.front().c_str(), as_arguments(words).data());
  cannot_run(words.front(), errno);
}

}  // namespace reweave::cli
