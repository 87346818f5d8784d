// The layouts of .eh_frame_hdr and .eh_frame are those of the Linux Standard Base, "Exception Frames".
#include "engine/platform/module_code.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/base/arena.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/hash.h"
#include "engine/protocol/ids.h"

namespace reweave::engine {
namespace {

/// The start of .eh_frame_hdr.
struct FunctionTableHeader {
  std::array<std::uint8_t, 4> version_and_encodings;
  std::int32_t frames;
  std::uint32_t rows;
};
/// What every linker writes: version 1, and numbers of four bytes.
constexpr std::array<std::uint8_t, 4> kUsualEncodings{1, 0x1b, 0x03, 0x3b};

/// The start of a frame description entry whose addresses have four bytes, and count from where they are.
struct [[gnu::packed]] FrameDescription {
  std::uint32_t length;
  std::uint32_t common_entry;
  std::int32_t code;
  std::uint32_t code_bytes;
  std::uint8_t extra_bytes;  ///< They hold the address of the function's table of landing pads.
};

/// The dynamic section does not say how many symbols there are, but the last chain of their table ends them.
std::size_t count_hashed_symbols(const std::uint32_t* table) {
  const std::uint32_t first_hashed = table[1];
  const std::span buckets(table + 4 + (2 * std::size_t{table[2]}), table[0]);
  std::uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
  if (last < first_hashed) return first_hashed;
  for (const std::uint32_t* chains = buckets.data() + buckets.size(); chains[last - first_hashed] % 2 == 0;)
    ++last;
  return last + 1;
}

}  // namespace

std::optional<ModuleCode> ModuleCode::of(const dl_phdr_info& module, const Elf64_Phdr& segment) {
  if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_X)) != (PF_R | PF_X)) return std::nullopt;
  ModuleCode code;
  code.name_ = module.dlpi_name;
  code.bias_ = module.dlpi_addr;
  code.begin_ = module.dlpi_addr + segment.p_vaddr;
  code.file_offset_ = segment.p_offset;
  code.image_ = {reinterpret_cast<const std::uint8_t*>(code.begin_), segment.p_filesz};
  code.protection_ = PROT_READ | PROT_EXEC | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0);
  for (const Elf64_Phdr& other : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (other.p_type == PT_GNU_EH_FRAME) code.find_functions(module.dlpi_addr + other.p_vaddr);
    if (other.p_type == PT_DYNAMIC && !code.read_dynamic_section(other)) return std::nullopt;
  }
  return code;
}

void ModuleCode::find_functions(std::uintptr_t header) {
  const auto* table = reinterpret_cast<const FunctionTableHeader*>(header);
  if (table->version_and_encodings != kUsualEncodings) return;
  function_base_ = header;
  functions_ = {reinterpret_cast<const FunctionRow*>(table + 1), table->rows};
}

bool ModuleCode::read_dynamic_section(const Elf64_Phdr& segment) {
  // Only where this segment is writable has the loader turned its offsets into addresses.
  const std::uintptr_t base = (segment.p_flags & PF_W) != 0 ? 0 : bias_;
  const Elf64_Sym* symbols = nullptr;
  std::size_t count = 0;
  for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(bias_ + segment.p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    const std::uint64_t value = entry->d_un.d_val;
    if (entry->d_tag == DT_TEXTREL || (entry->d_tag == DT_FLAGS && (value & DF_TEXTREL) != 0)) return false;
    if (entry->d_tag == DT_SYMTAB) symbols = reinterpret_cast<const Elf64_Sym*>(base + value);
    if (entry->d_tag == DT_STRTAB) symbol_names_ = reinterpret_cast<const char*>(base + value);
    if (entry->d_tag == DT_HASH) count = reinterpret_cast<const std::uint32_t*>(base + value)[1];
    if (entry->d_tag == DT_GNU_HASH)
      count = count_hashed_symbols(reinterpret_cast<const std::uint32_t*>(base + value));
  }
  if (symbols != nullptr) symbols_ = {symbols, count};
  return true;
}

void ModuleCode::read_from_file() {
  const long file = raw_syscall(SYS_open, path(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  auto* copy = static_cast<std::uint8_t*>(allocate_lasting(image_.size()));
  if (raw_syscall(SYS_pread64, file, copy, image_.size(), file_offset_) == std::ssize(image_))
    image_ = {copy, image_.size()};
  raw_syscall(SYS_close, file);
}

std::uint64_t ModuleCode::hash_of_file_status() const {
  struct stat status{};
  if (raw_syscall(SYS_stat, path(), &status) != 0) return 0;
  std::uint64_t hash = hash_words(file_offset_, image_.size(), status.st_dev, status.st_ino);
  for (const long number : {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec})
    hash = fold(hash, static_cast<std::uint64_t>(number));
  return hash;
}

std::uint64_t ModuleCode::hash_of_bytes() const {
  std::uint64_t hash = image_.size();
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + sizeof word <= image_.size(); at += sizeof word) {
    std::memcpy(&word, &image_[at], sizeof word);
    hash = fold(hash, word);
  }
  for (const std::uint8_t byte : image_.subspan(at)) hash = fold(hash, byte);
  return hash;
}

Function ModuleCode::function(std::size_t index) const {
  const std::uintptr_t begin = function_base_ + functions_[index].code;
  const std::uintptr_t address = function_base_ + functions_[index].description;
  const auto& description = *reinterpret_cast<const FrameDescription*>(address);
  const bool is_usual = address + offsetof(FrameDescription, code) + description.code == begin;
  if (!is_usual || !holds(begin) || description.code_bytes > end() - begin) return {};
  return {begin, begin + description.code_bytes, description.extra_bytes != 0};
}

std::optional<std::size_t> ModuleCode::function_around(std::uintptr_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {},
                                              [this](FunctionRow row) { return function_base_ + row.code; });
  const auto index = static_cast<std::size_t>(after - functions_.begin());
  return index != 0 && function(index - 1).holds(address) ? std::optional(index - 1) : std::nullopt;
}

}  // namespace reweave::engine
