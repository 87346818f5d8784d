#include "replay/frameworks/framework.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "recorder/model/error.h"
#include "replay/frameworks/test_binary.h"
#include "replay/run/program.h"

namespace reweave::replay {
namespace {

using Lister = std::vector<ListedTest> (*)(const TestBinary&);

/// Text that a framework leaves in an executable, stripped or not: of its own messages if it is linked
/// statically, and otherwise of the symbols that a test imports or the library's name. All parts must be
/// there.
struct Signature {
  Lister list;
  std::array<std::string_view, 2> parts;
};

/// GoogleTest comes last, since tests in the others may use GoogleMock.
constexpr std::array kSignatures = std::to_array<Signature>({
    {list_catch2_v2, {"list all/matching test cases names only", " host application."}},
    {list_catch2_v3, {"list all listeners", " host application."}},
    {list_catch2_v3, {"_ZN5Catch7AutoRegC1", "libCatch2"}},
    {list_doctest, {"doctest version is \"", "unskipped test cases passing the current filters"}},
    {list_doctest, {"_ZN7doctest6detail7regTest", "_ZN7doctest6detail8TestCaseC1"}},
    {list_boost_test, {"Lists the content of test tree", "no test cases matching filter"}},
    {list_boost_test, {"_ZN5boost9unit_test", "libboost_unit_test_framework"}},
    {list_googletest, {"This program contains tests written using ", "Global test environment set-up."}},
    {list_googletest, {"_ZN7testing8internal23MakeAndRegisterTestInfo", "_ZN7testing4TestC2Ev"}},
});

/// They pass further arguments on to the program that they start.
constexpr std::array kPassingLaunchers =
    std::to_array<std::string_view>({"env", "nice", "nohup", "setarch", "stdbuf", "taskset", "timeout"});

/// Null if the file shows no framework.
Lister lister_for(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::size_t size = size_of(file);
  if (!read_at(file, 0, 4).starts_with("\177ELF")) return nullptr;
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  checked(bytes == MAP_FAILED ? -1 : 0, "read " + path.native());
  const auto* found = std::ranges::find_if(kSignatures, [&](const Signature& signature) {
    return std::ranges::all_of(signature.parts, [&](std::string_view part) {
      return memmem(bytes, size, part.data(), part.size()) != nullptr;
    });
  });
  munmap(bytes, size);
  return found != kSignatures.end() ? found->list : nullptr;
}

/// The word that names the test binary, and the binary's lister.
std::pair<Words::const_iterator, Lister> find_binary(const recorder::Launch& launch) {
  const std::filesystem::path program = find_program(launch);
  auto word = launch.command.begin();
  if (std::ranges::count(kPassingLaunchers, program.filename().native()) == 0)
    return {word, lister_for(program)};
  // The first other program is the one that gets the arguments.
  while (++word != launch.command.end()) {
    if (std::ranges::count(kPassingLaunchers, *word) != 0) continue;
    try {
      return {word, lister_for(locate_program({.command = {*word}, .directory = launch.directory}))};
    } catch (const recorder::Error&) {
      continue;  // It is one of the launcher's arguments.
    }
  }
  return {word, nullptr};
}

}  // namespace

std::vector<ListedTest> list_tests(const recorder::Launch& launch) {
  const auto [word, list] = find_binary(launch);
  if (list == nullptr) return {{recorder::test_key(launch), launch.command}};
  const auto dashes = std::find(word + 1, launch.command.end(), "--");
  std::vector<ListedTest> tests = list({.start = {launch.command.begin(), word + 1},
                                        .arguments = {word + 1, dashes},
                                        .rest = {dashes, launch.command.end()},
                                        .directory = launch.directory});
  if (tests.empty()) throw recorder::Error(fmt::format("{} has no test that its filter selects", *word));
  std::map<std::string, unsigned> seen;
  for (ListedTest& test : tests) {
    if (const unsigned count = ++seen[test.name]; count > 1) test.name += fmt::format(" #{}", count);
  }
  return tests;
}

}  // namespace reweave::replay
