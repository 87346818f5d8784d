// Finds where x86-64 code mentions a function.
#pragma once

#include <vector>

#include "recorder/symbols/elf_file.h"

namespace reweave::recorder {

enum class Reference : std::uint8_t { call, address_taken };

/// The instructions in `file` that refer to `function` in this way. It looks for their bytes and decodes
/// nothing. Five bytes or more must fit, so a match by chance is very rare.
std::vector<Address> references_to(const ElfFile& file, Address function, Reference kind);

/// Whether this is the symbol of the function that resumes a coroutine, as GCC or Clang names it.
bool resumes_coroutine(std::string_view symbol);

}  // namespace reweave::recorder
