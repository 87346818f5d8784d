// The private functions and layouts of the program's libstdc++.so that the engine relies on. The versions of
// its symbols vouch for them: libstdc++ keeps what it has once exported. The engine's own copy of the library
// shares nothing with the program's, so its functions must not be called in their place.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iosfwd>
#include <string_view>

#include "engine/base/address_range.h"

/// Drops the reference that a std::exception_ptr holds.
#define REWEAVE_RELEASE_EXCEPTION "_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv"
/// std::locale's destructor.
#define REWEAVE_DESTROY_LOCALE "_ZNSt6localeD1Ev"
/// Draws one number from a std::random_device.
#define REWEAVE_DRAW_FROM_DEVICE "_ZNSt13random_device9_M_getvalEv"
/// How the symbol of the function that starts a std::thread begins.
#define REWEAVE_START_THREAD "_ZNSt6thread15_M_start_thread"
/// What << comes to for strings.
#define REWEAVE_INSERT_TEXT "_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l"

namespace reweave::engine {

/// The reference-counted object that a std::exception_ptr or a std::locale refers to. Null for an empty
/// std::exception_ptr.
const void* counted_object(const void* handle);

/// The same for the exception that the program is handling.
const void* caught_exception();

/// The parts of the "C" locale, which is never destroyed. They are empty if libstdc++.so is not loaded.
struct ClassicLocale {
  const void* counted_object = nullptr;
  AddressRange character_facet;
};
ClassicLocale find_classic_locale();

/// Where a string stream or a file stream keeps the position of its next write. Null for any other stream.
const void* put_pointer_of(const std::ostream& stream);

/// The code of std::string's members in libstdc++.so. Empty if they do not lie together.
AddressRange find_string_code();

/// Whether the function of that name, in libstdc++ or libc++, gives the program order by a plain load or
/// store. From GCC 16 on, latches, semaphores and atomics wait in such functions.
inline bool makes_plain_atomics(std::string_view symbol) {
  constexpr auto kParts =
      std::to_array<std::string_view>({"__wait_impl", "__wait_until_impl", "setup_proxy_wait", "__call_once",
                                       "__release_weak", "get_default_resource"});
  return symbol.starts_with("_ZNSt") && std::ranges::any_of(kParts, [symbol](std::string_view part) {
           return symbol.find(part) != symbol.npos;
         });
}

}  // namespace reweave::engine
