#include "engine/memory/libstdcxx.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <array>
#include <exception>
#include <locale>
#include <string_view>

#include "engine/base/run_map.h"
#include "engine/core/log.h"
#include "engine/memory/atomic.h"
#include "engine/memory/detector.h"
#include "engine/memory/findings.h"
#include "engine/memory/location.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory {
namespace {

/// Before C++20, most members of std::string are not compiled into their callers. In libstdc++.so they lie
/// together, and these are taken to span them.
constexpr std::array kStringMembers{
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7_M_dataEPc",
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_assignERKS4_",
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_appendEPKcm",
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEmmPKcm",
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1ERKS4_",
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1EPKcmRKS3_",
};
constexpr std::uintptr_t kMostStringCode = 1 << 16;

constinit std::uintptr_t strings_begin = 0;
constinit std::uintptr_t strings_end = 0;
constinit const void* classic_locale = nullptr;

enum class IsString : std::uint8_t { unknown, no, yes };
constinit RunMap<IsString> calls_of_strings;

bool is_string_code(std::uintptr_t address) { return address - strings_begin < strings_end - strings_begin; }

template <class T>
T read_at(std::uintptr_t address) {
  T value{};
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

bool is_in_module(std::uintptr_t address) {
  dl_find_object module{};
  return _dl_find_object(reinterpret_cast<void*>(address), &module) == 0;
}

/// What the 32-bit displacement that ends at `end` refers to.
std::uintptr_t displaced(std::uintptr_t end) {
  return end + read_at<std::int32_t>(end - sizeof(std::int32_t));
}

/// The function of another module that the call before `return_address` went to, or 0.
std::uintptr_t callee_before(std::uintptr_t return_address) {
  constexpr std::uint8_t kCall = 0xe8;
  constexpr std::uint16_t kCallThroughTable = 0x15ff;
  constexpr std::uint16_t kJumpThroughTable = 0x25ff;
  constexpr std::uintptr_t kInstructionBytes = 6;
  constexpr std::uintptr_t kStubBytes = 16;
  const auto entry = [](std::uintptr_t slot) {
    return is_in_module(slot) ? read_at<std::uintptr_t>(slot) : 0;
  };

  if (!is_in_module(return_address - kInstructionBytes)) return 0;
  const std::uintptr_t target = displaced(return_address);
  if (read_at<std::uint16_t>(return_address - kInstructionBytes) == kCallThroughTable) return entry(target);
  if (read_at<std::uint8_t>(return_address - 5) != kCall || !is_in_module(target)) return 0;
  // Linkers put different things before the jump in a stub of the procedure linkage table.
  for (std::uintptr_t at = target; at + kInstructionBytes <= target + kStubBytes; ++at) {
    if (read_at<std::uint16_t>(at) == kJumpThroughTable) return entry(displaced(at + kInstructionBytes));
  }
  return 0;
}

/// Whoever drops the last reference to an object destroys it, after all that the other holders did.
void drop_reference(const void* object) {
  Actor* actor = actor_if_awake();
  if (actor == nullptr || object == nullptr) return;
  if (Location* location = annotated_location(reinterpret_cast<std::uintptr_t>(object))) {
    actor->acquire(location->released);
    actor->release(location->released);
  }
}

/// A locale is one pointer. The classic one has no count.
void drop_locale(const void* const* locale) {
  if (*locale != classic_locale) drop_reference(*locale);
}

}  // namespace

void meet_libstdcxx() {
  if (strings_end != 0) return;
  classic_locale = read_at<const void*>(reinterpret_cast<std::uintptr_t>(&std::locale::classic()));
  // Its inline members fill a cache without order, as they do for each std::regex.
  const auto& characters = std::use_facet<std::ctype<char>>(std::locale::classic());
  allow_races(reinterpret_cast<std::uintptr_t>(&characters), sizeof characters);

  strings_begin = ~std::uintptr_t{0};
  for (const char* name : kStringMembers) {
    const auto address = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_NEXT, name));
    strings_begin = std::min(strings_begin, address);
    strings_end = std::max(strings_end, address + 1);
  }
  if (strings_end - strings_begin > kMostStringCode) strings_begin = strings_end;
}

Code string_call_in_progress(const Actor& actor, CallFrame call) {
  if (!is_string_code(reinterpret_cast<std::uintptr_t>(call.code))) return nullptr;
  // A library without hooks may stand between, and be using a string of its own.
  const Code code = actor.calls.call_in_progress(call.stack);
  if (code == nullptr) return nullptr;
  const auto address = reinterpret_cast<std::uintptr_t>(code);
  IsString* known = calls_of_strings.find(address);
  if (known == nullptr) {
    const bool is_string = is_string_code(callee_before(address));
    known = &(calls_of_strings[address] = is_string ? IsString::yes : IsString::no);
  }
  return *known == IsString::yes ? code : nullptr;
}

// std::exception_ptr::_M_release, whose object is one pointer.
#define REWEAVE_RELEASE_EXCEPTION "_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv"
REWEAVE_INTERPOSER void release_exception(void** self) asm(REWEAVE_RELEASE_EXCEPTION);
void release_exception(void** self) {
  drop_reference(*self);
  REAL_FOUND_BY(reweave::engine::memory::release_exception,
                dlsym(RTLD_NEXT, REWEAVE_RELEASE_EXCEPTION))(self);
}

// std::locale's destructor, which may destroy facets of the program's.
#define REWEAVE_DESTROY_LOCALE "_ZNSt6localeD1Ev"
REWEAVE_INTERPOSER void destroy_locale(const void* const* self) asm(REWEAVE_DESTROY_LOCALE);
void destroy_locale(const void* const* self) {
  drop_locale(self);
  REAL_FOUND_BY(reweave::engine::memory::destroy_locale, dlsym(RTLD_NEXT, REWEAVE_DESTROY_LOCALE))(self);
}

// std::__future_base::_State_baseV2::_Make_ready::_M_set, for the `at_thread_exit` functions of promises. The
// library makes the state ready later, with a store of its own.
struct MakeReady {
  std::array<void*, 2> callback;
  struct State {
    std::array<void*, 2> table_and_result;
    std::uint32_t status;
  }* state;
};
#define REWEAVE_SET_AT_EXIT "_ZNSt13__future_base13_State_baseV211_Make_ready6_M_setEv"
REWEAVE_INTERPOSER void set_at_thread_exit(MakeReady* self) asm(REWEAVE_SET_AT_EXIT);
void set_at_thread_exit(MakeReady* self) {
  if (Actor* actor = actor_if_awake()) {
    add_trait(trait::kUnmodelledOrder);
    const std::uint32_t& status = self->state->status;
    watch_atomic(*actor, reinterpret_cast<std::uintptr_t>(&status), sizeof status, status);
  }
  REAL_FOUND_BY(reweave::engine::memory::set_at_thread_exit, dlsym(RTLD_NEXT, REWEAVE_SET_AT_EXIT))(self);
}

}  // namespace reweave::engine::memory

using __cxxabiv1::__cxa_end_catch;

/// A handler holds a reference to its exception too.
extern "C" void __cxxabiv1::__cxa_end_catch() {
  using namespace reweave::engine::memory;  // NOLINT(google-build-using-namespace)
  if (actor_if_awake() != nullptr) {
    const std::exception_ptr caught = std::current_exception();
    drop_reference(read_at<const void*>(reinterpret_cast<std::uintptr_t>(&caught)));
  }
  REAL(__cxa_end_catch)();
}
