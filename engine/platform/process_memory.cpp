#include "engine/platform/process_memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "engine/platform/fiber.h"
#include "engine/platform/glibc.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

AddressRange engine_library() {
  dl_find_object found{};
  _dl_find_object(reinterpret_cast<void*>(&engine_library), &found);
  return {reinterpret_cast<std::uintptr_t>(found.dlfo_map_start),
          reinterpret_cast<std::uintptr_t>(found.dlfo_map_end)};
}

AddressRange thread_locals_around(const void* variable) {
  struct Query {
    std::uintptr_t address;
    AddressRange found;
  } query{reinterpret_cast<std::uintptr_t>(variable), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
        auto& state = *static_cast<Query*>(data);
        const auto begin = reinterpret_cast<std::uintptr_t>(module->dlpi_tls_data);
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          const AddressRange block{begin, begin + segment.p_memsz};
          if (segment.p_type != PT_TLS || !block.has(state.address)) continue;
          state.found = block;
          return 1;
        }
        return 0;
      },
      &query);
  return query.found;
}

AddressRange stack_of(const Fiber& fiber) {
  if (&fiber != &host_fiber()) return {fiber.stack_low, fiber.stack_high};
  const auto top = first_stack_top();
  return {top - default_stack_bytes(), top};
}

bool MappingList::read() {
  const long file = raw_syscall(SYS_open, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::size_t size = 0;
  long got = 0;
  while ((got = raw_syscall(SYS_read, file, text_.data() + size, text_.size() - size)) > 0) size += got;
  raw_syscall(SYS_close, file);
  unread_ = {text_.data(), size};
  return got == 0 && size < text_.size();
}

std::optional<Mapping> MappingList::next() {
  if (unread_.empty()) return std::nullopt;
  const std::string_view line = unread_.substr(0, unread_.find('\n'));
  unread_.remove_prefix(std::min(line.size() + 1, unread_.size()));
  AddressRange range;
  const char* at = std::from_chars(line.begin(), line.end(), range.begin, 16).ptr;
  at = std::from_chars(at + 1, line.end(), range.end, 16).ptr;
  const std::string_view rest(at, line.end());  // As " rwxp", and then the file.
  const auto flag = [rest](char letter, int bit) { return rest.find(letter) < 4 ? bit : 0; };
  return Mapping{range, flag('r', PROT_READ) | flag('w', PROT_WRITE) | flag('x', PROT_EXEC),
                 rest.find('s') == 4, rest.ends_with(" [stack]")};
}

}  // namespace reweave::engine
