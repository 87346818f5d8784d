#include "engine/kernel/host/invocation.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/base/arena.h"
#include "engine/base/environment.h"
#include "engine/core/state.h"
#include "engine/kernel/host/scratch.h"
#include "engine/platform/glibc.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/explore_call.h"
#include "engine/protocol/lane.h"
#include "engine/protocol/offer.h"
#include "engine/protocol/sanitizers.h"

namespace reweave::engine {
namespace {

/// The lists, the arguments and the variables get this much each. Linux allows 6 MiB in all.
constexpr std::size_t kPartBytes = std::size_t{16} << 20;
constexpr std::array kScratchVariables = std::to_array<std::string_view>({"TMPDIR", "TEST_TMPDIR"});

char* append(char*& end, std::string_view first, std::string_view second = {}) {
  char* const text = end;
  end = std::ranges::copy(second, std::ranges::copy(first, end).out).out + 1;
  return text;
}

bool is_the_engines(std::string_view entry) {
  const auto is_defined = [&](std::string_view name) { return defines(entry, name); };
  return std::ranges::any_of(std::array{kCommandVariable, kDirectVariable, kTestVariable, kCallsVariable,
                                        kChildVariable, kSkipVariable, kBindVariable, kCpusVariable},
                             is_defined) ||
         (is_defined("LD_BIND_NOW") && find_variable(environ, kBindVariable) != nullptr) ||
         (scratch_variable("TMPDIR") != nullptr && std::ranges::any_of(kScratchVariables, is_defined));
}

/// Copies a variable without what the supervisor added to it. Null if nothing is left.
char* copy_variable(char*& end, std::string_view entry) {
  const std::string_view name = entry.substr(0, entry.find('=') + 1);
  std::string_view value = entry.substr(name.size());
  if (is_the_engines(entry)) return nullptr;
  if (const std::size_t engine = value.find("libreweave.so");
      name == "LD_PRELOAD=" && engine != std::string_view::npos) {
    value.remove_prefix(std::min(value.find(':', engine), value.size() - 1) + 1);
  } else if (value.ends_with(kSanitizerOptions)) {
    value.remove_suffix(kSanitizerOptions.size());
    if (value.ends_with(kNoSanitizerSymbols)) value.remove_suffix(kNoSanitizerSymbols.size());
  } else {
    return append(end, entry);
  }
  return value.empty() ? nullptr : append(end, name, value);
}

}  // namespace

char** original_arguments() { return reinterpret_cast<char**>(first_stack_top()) + 1; }

char** original_variables() {
  return original_arguments() + *reinterpret_cast<const long*>(first_stack_top()) + 1;
}

void copy_invocation() {
  if (raw_syscall(SYS_mmap, kInvocationAddress, 3 * kPartBytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) < 0) {
    return;
  }
  char* const memory = reinterpret_cast<char*>(kInvocationAddress);
  char** list = worker.arguments = reinterpret_cast<char**>(memory);

  // Programs that set their title need the arguments end to end. The second is the one whose place is fixed.
  char* const* argument = original_arguments();
  char* end = memory + kPartBytes - (*argument != nullptr ? std::strlen(*argument) + 1 : 0);
  for (; *argument != nullptr; ++argument) *list++ = append(end, *argument);

  char** const variables = ++list;
  for (const std::string_view name : kScratchVariables) {
    if (char* variable = scratch_variable(name)) *list++ = variable;
  }
  end = memory + 2 * kPartBytes;
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (char* copy = copy_variable(end, *entry)) *list++ = copy;
  }
  environ = variables;
}

}  // namespace reweave::engine
