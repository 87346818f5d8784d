#include "engine/platform/libstdcxx.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace reweave::engine {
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

const void* first_word_of(const void* object) {
  const void* word = nullptr;
  std::memcpy(static_cast<void*>(&word), object, sizeof word);
  return word;
}

}  // namespace

const void* counted_object(const std::exception_ptr& exception) { return first_word_of(&exception); }

const void* counted_object(const std::locale& locale) { return first_word_of(&locale); }

const void* put_pointer_of(const std::streambuf& buffer) {
  return reinterpret_cast<const void* const*>(&buffer) + 5;
}

AddressRange find_string_code() {
  AddressRange code{~std::uintptr_t{0}, 0};
  for (const char* name : kStringMembers) {
    const auto address = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_NEXT, name));
    code = {std::min(code.begin, address), std::max(code.end, address + 1)};
  }
  return code.end - code.begin <= kMostStringCode ? code : AddressRange{};
}

}  // namespace reweave::engine
