#include "engine/core/shared_memory.h"

#include <algorithm>

#include "engine/core/process_table.h"

namespace reweave::engine {

void note_shared_memory(const SharedMapping& mapping) {
  forget_shared_memory(mapping.begin, mapping.size);
  this_process().shared_mappings.push(mapping);
}

void forget_shared_memory(std::uintptr_t address, std::size_t size) {
  Vector<SharedMapping>& mappings = this_process().shared_mappings;
  const std::uintptr_t end = address + size;
  for (std::uint32_t index = mappings.size(); index-- > 0;) {
    const SharedMapping old = mappings[index];
    const std::uintptr_t old_end = old.begin + old.size;
    if (old_end <= address || old.begin >= end) continue;
    mappings[index] = mappings.back();
    mappings.pop();
    if (old.begin < address)
      mappings.push({old.begin, address - old.begin, old.file, old.offset, old.is_foreign});
    if (old_end > end)
      mappings.push({end, old_end - end, old.file, old.offset + (end - old.begin), old.is_foreign});
  }
}

const SharedMapping* find_shared_memory(const volatile void* address) {
  const Vector<SharedMapping>& mappings = this_process().shared_mappings;
  const SharedMapping* found = std::ranges::find_if(mappings, [address](const SharedMapping& mapping) {
    return reinterpret_cast<std::uintptr_t>(address) - mapping.begin < mapping.size;
  });
  return found != mappings.end() ? found : nullptr;
}

bool is_shared_with_outside(const volatile void* address) {
  const SharedMapping* mapping = find_shared_memory(address);
  return mapping != nullptr && (mapping->is_foreign || !has_process_table() || this_run().has_forked);
}

Object** find_shared_slot(const volatile void* address, std::uint64_t type) {
  const SharedMapping* mapping = find_shared_memory(address);
  if (mapping == nullptr) return nullptr;
  const std::uint64_t offset = mapping->offset + (reinterpret_cast<std::uintptr_t>(address) - mapping->begin);
  return &this_run().objects[fold(fold(type, mapping->file), offset)];
}

}  // namespace reweave::engine
