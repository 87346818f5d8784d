#include "engine/platform/libstdcxx.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <locale>
#include <sstream>
#include <typeinfo>

#include "engine/platform/real.h"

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

/// Stands for a std::exception_ptr. With a destructor of its own, it is returned in memory as that one is.
struct ExceptionHandle {
  const void* object = nullptr;

  ~ExceptionHandle() {}  // NOLINT(modernize-use-equals-default)
};

// Only the types of these are used.
[[maybe_unused]] ExceptionHandle current_exception_handle() { return {}; }
[[maybe_unused]] void release_exception_handle(ExceptionHandle* /*handle*/) {}

}  // namespace

const void* counted_object(const void* handle) {
  const void* word = nullptr;
  std::memcpy(static_cast<void*>(&word), handle, sizeof word);
  return word;
}

const void* caught_exception() {
  ExceptionHandle handle = REAL_AS(current_exception_handle, "_ZSt17current_exceptionv")();
  const void* const object = handle.object;
  if (object != nullptr) REAL_AS(release_exception_handle, REWEAVE_RELEASE_EXCEPTION)(&handle);
  return object;
}

ClassicLocale find_classic_locale() {
  const auto classic = reinterpret_cast<const void* (*)()>(find_next("_ZNSt6locale7classicEv"));
  const auto facet_of = reinterpret_cast<std::uintptr_t (*)(const void*)>(
      find_next("_ZSt9use_facetISt5ctypeIcEERKT_RKSt6locale"));
  if (classic == nullptr || facet_of == nullptr) return {};
  const std::uintptr_t facet = facet_of(classic());
  return {counted_object(classic()), {facet, facet + sizeof(std::ctype<char>)}};
}

const void* put_pointer_of(const std::ostream& stream) {
  const std::streambuf* buffer = stream.good() ? stream.rdbuf() : nullptr;
  // Types compare by name, so those of two copies of the library are equal.
  if (buffer == nullptr ||
      (typeid(*buffer) != typeid(std::stringbuf) && typeid(*buffer) != typeid(std::filebuf)))
    return nullptr;
  return reinterpret_cast<const void* const*>(buffer) + 5;
}

AddressRange find_string_code() {
  AddressRange code{~std::uintptr_t{0}, 0};
  for (const char* name : kStringMembers) {
    const auto address = reinterpret_cast<std::uintptr_t>(find_next(name));
    code = {std::min(code.begin, address), std::max(code.end, address + 1)};
  }
  return code.end - code.begin <= kMostStringCode ? code : AddressRange{};
}

}  // namespace reweave::engine
