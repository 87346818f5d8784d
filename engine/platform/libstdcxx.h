// The private functions and layouts of libstdc++ that the engine relies on.
#pragma once

#include <cstdint>
#include <exception>
#include <iosfwd>

#include "engine/base/address_range.h"

/// Drops the reference that a std::exception_ptr holds.
#define REWEAVE_RELEASE_EXCEPTION "_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv"
/// std::locale's destructor.
#define REWEAVE_DESTROY_LOCALE "_ZNSt6localeD1Ev"
/// Draws one number from a std::random_device.
#define REWEAVE_DRAW_FROM_DEVICE "_ZNSt13random_device9_M_getvalEv"
/// How the symbol of the function that starts a std::thread begins.
#define REWEAVE_START_THREAD "_ZNSt6thread15_M_start_thread"
/// What << comes to for strings. It is an identifier, for the macros that define hooks.
#define REWEAVE_INSERT_TEXT _ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l

namespace std {
class locale;
}  // namespace std

namespace reweave::engine {

/// The reference-counted object that these refer to. Null for an empty std::exception_ptr.
const void* counted_object(const std::exception_ptr& exception);
const void* counted_object(const std::locale& locale);

/// Where a buffer keeps the position of its next write.
const void* put_pointer_of(const std::streambuf& buffer);

/// The code of std::string's members in libstdc++.so. Empty if they do not lie together.
AddressRange find_string_code();

}  // namespace reweave::engine
