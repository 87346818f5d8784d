#include "engine/memory/hooks/abseil.h"

#include <dlfcn.h>

#include <array>
#include <charconv>
#include <string_view>
#include <tuple>
#include <utility>

#include "engine/core/spin.h"
#include "engine/memory/access.h"
#include "engine/memory/atomic.h"
#include "engine/memory/detector.h"
#include "engine/memory/hooks/annotations.h"
#include "engine/memory/location.h"
#include "engine/platform/exports.h"
#include "engine/platform/imports.h"

namespace reweave::engine::memory {
namespace {

enum class Role : std::uint8_t {
  lock,
  lock_either,  ///< Its fourth argument says whether it locks for writing.
  try_lock,
  unlock,
  relock,      ///< Drops the mutex and takes it again.
  notify,      ///< Sets a Notification, whose flag inline code reads.
  count,       ///< Counts a BlockingCounter down.
  await,       ///< Waits for either of those two.
  await_word,  ///< Waits for an atomic that inline code sets.
};

struct Function {
  std::string_view
      name;  ///< The part of its symbol that follows the inline namespace, which changes with each release.
  Role role;
  bool shared = false;
  std::size_t object = 0;  ///< Which argument it acts on.
};

constexpr auto kFunctions = std::to_array<Function>({
    {"5Mutex4LockE", Role::lock},
    {"5Mutex8LockWhenE", Role::lock},
    {"5Mutex19LockWhenWithTimeoutE", Role::lock},
    {"5Mutex20LockWhenWithDeadlineE", Role::lock},
    {"5Mutex7TryLockE", Role::try_lock},
    {"5Mutex6UnlockE", Role::unlock},
    {"5Mutex10ReaderLockE", Role::lock, true},
    {"5Mutex14ReaderLockWhenE", Role::lock, true},
    {"5Mutex25ReaderLockWhenWithTimeoutE", Role::lock, true},
    {"5Mutex26ReaderLockWhenWithDeadlineE", Role::lock, true},
    {"5Mutex13ReaderTryLockE", Role::try_lock, true},
    {"5Mutex12ReaderUnlockE", Role::unlock, true},
    {"5Mutex5AwaitE", Role::relock},
    {"5Mutex16AwaitWithTimeoutE", Role::relock},
    {"5Mutex17AwaitWithDeadlineE", Role::relock},
    {"7CondVar4WaitE", Role::relock, false, 1},
    {"7CondVar15WaitWithTimeoutE", Role::relock, false, 1},
    {"7CondVar16WaitWithDeadlineE", Role::relock, false, 1},
    // Later releases have these in place of many of the above.
    {"5Mutex4lockE", Role::lock},
    {"5Mutex8try_lockE", Role::try_lock},
    {"5Mutex6unlockE", Role::unlock},
    {"5Mutex11lock_sharedE", Role::lock, true},
    {"5Mutex15try_lock_sharedE", Role::try_lock, true},
    {"5Mutex13unlock_sharedE", Role::unlock, true},
    {"5Mutex14LockWhenCommonE", Role::lock_either},
    {"5Mutex11AwaitCommonE", Role::relock},
    {"7CondVar10WaitCommonE", Role::relock, false, 1},
    {"12Notification6NotifyE", Role::notify},
    {"12Notification19WaitForNotificationE", Role::await},
    {"12Notification30WaitForNotificationWithTimeoutE", Role::await},
    {"12Notification31WaitForNotificationWithDeadlineE", Role::await},
    {"15BlockingCounter14DecrementCountE", Role::count},
    {"15BlockingCounter4WaitE", Role::await},
    {"13base_internal12SpinLockWaitE", Role::await_word},
});

/// Each of them takes at most four words, and returns at most one.
using Word = std::uintptr_t;
using Entry = Word (*)(Word, Word, Word, Word);

}  // namespace

struct AbseilFunctions {
  std::array<Entry, kFunctions.size()> originals{};
};

namespace {

Entry& original_at(std::size_t index) { return (*detector_cache().abseil).originals[index]; }

/// The object's first word stands for it as an atomic, which makes the call a switch point.
void use(TaskState& self, Word object, Code code) {
  before_atomic(self, {Op::atomic_update, object, sizeof(std::uint32_t), code}, false, 0);
  check_access(self, object, 1, kAtomicRead, self.calls.origin(code));
}

void before(TaskState& self, const Function& function, Word object) {
  if (function.role == Role::unlock || function.role == Role::relock)
    annotation::unlock(object, function.shared);
  if (function.role == Role::notify || function.role == Role::count) annotation::release(object + 1);
  // A Notification is a mutex of one word, and then the flag.
  if (const Word flag = object + sizeof(Word); function.role == Role::notify && !peek_cell(flag).is_freed()) {
    Location& location = location_at(flag, 1);
    self.release(location.latest.released);
    location.has_value = false;
  }
}

void after(TaskState& self, const Function& function, Word object, bool result, CallFrame call) {
  const Role role = function.role;
  if (role == Role::lock || role == Role::relock || (role == Role::try_lock && result)) {
    annotation::lock(object, function.shared, call);
  } else if (role == Role::await || (role == Role::count && result)) {
    annotation::acquire(object + 1);
  } else if (role == Role::await_word && !peek_cell(object).is_freed()) {
    self.acquire(location_at(object, sizeof(std::uint32_t)).latest.released);
  }
}

Word annotate(std::size_t index, const std::array<Word, 4>& words, CallFrame call) {
  TaskState* self = task_state_if_enabled();
  if (self == nullptr) return std::apply(original_at(index), words);
  Function function = kFunctions[index];
  if (function.role == Role::lock_either)
    function = {function.name, Role::lock, static_cast<std::uint8_t>(words[3]) == 0};
  const Word object = words[function.object];
  if (self->calls.made(call)) use(*self, object, call.code);
  before(*self, function, object);
  // The call may test conditions, its own task's or another's, while it holds the mutex. Its own
  // atomics would order one reader after another.
  annotation::ignore(1, 1);
  const Word result = std::apply(original_at(index), words);
  annotation::ignore(-1, -1);
  if (function.role != Role::try_lock) note_progress();
  after(*self, function, object, static_cast<std::uint8_t>(result) != 0, call);
  return result;
}

template <std::size_t Index>
Word wrapper(Word first, Word second, Word third, Word fourth) {
  return annotate(Index, {first, second, third, fourth}, REWEAVE_CALL);
}

constexpr auto kWrappers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<Entry, sizeof...(Index)>{wrapper<Index>...};
}(std::make_index_sequence<kFunctions.size()>());

/// What follows absl:: and its inline namespace in a mangled name. Empty for any other symbol.
std::string_view name_in_abseil(std::string_view symbol) {
  for (const std::string_view prefix : {"_ZN4absl", "_ZNK4absl"}) {
    if (!symbol.starts_with(prefix)) continue;
    std::size_t length = 0;
    const std::string_view rest = std::from_chars(symbol.begin() + prefix.size(), symbol.end(), length).ptr;
    return rest.substr(std::min(length, rest.size()));
  }
  return {};
}

void* replacement(const char* symbol) {
  const std::string_view name = name_in_abseil(symbol);
  for (std::size_t index = 0; index < kFunctions.size(); ++index) {
    if (!name.starts_with(kFunctions[index].name)) continue;
    // A program may also have a copy of its own, or two versions.
    const auto original = reinterpret_cast<Entry>(find_next(symbol));
    if (original == nullptr || reinterpret_cast<void*>(original) != dlsym(RTLD_DEFAULT, symbol))
      return nullptr;
    if (original_at(index) != nullptr && original_at(index) != original) return nullptr;
    original_at(index) = original;
    return reinterpret_cast<void*>(kWrappers[index]);
  }
  return nullptr;
}

}  // namespace

void annotate_abseil(const dl_phdr_info& module) { redirect_imports(module, replacement); }

}  // namespace reweave::engine::memory
