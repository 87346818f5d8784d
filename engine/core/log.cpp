#include "engine/core/log.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <unwind.h>

#include <array>
#include <climits>

#include "engine/base/address_range.h"
#include "engine/core/ending.h"
#include "engine/core/state.h"
#include "engine/platform/machine_code.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kMaxFrames = 64;

template <class Chars>
Slice add_text(Chars& table, std::string_view text) {
  const auto begin = static_cast<std::uint32_t>(table.size);
  return {begin, table.append(text) ? static_cast<std::uint32_t>(text.size()) : 0};
}

void add_raw_note(NoteKind kind, Topic topic, std::string_view text, const NoteDetails& details) {
  lane().has_notes = true;
  lane().notes.push({kind, topic, details.task, details.object, details.stack, tagged(details.address),
                     add_text(lane().text, text)});
}

std::string_view build_id_in(const dl_phdr_info& module, const Elf64_Phdr& segment) {
  const auto padded = [&](std::size_t size) { return (size + segment.p_align - 1) & ~(segment.p_align - 1); };
  const char* at = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
  for (const char* end = at + segment.p_memsz; segment.p_align >= 4 && at + sizeof(Elf64_Nhdr) <= end;) {
    const auto& note = *reinterpret_cast<const Elf64_Nhdr*>(at);
    const char* description = at + padded(sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4) return {description, note.n_descsz};
    at = description + padded(note.n_descsz);
  }
  return {};
}

bool is_engine_code(std::uint64_t code) {
  dl_find_object engine{};
  _dl_find_object(&worker, &engine);
  return code >= reinterpret_cast<std::uint64_t>(engine.dlfo_map_start) &&
         code < reinterpret_cast<std::uint64_t>(engine.dlfo_map_end);
}

AddressRange extent_of(const dl_phdr_info& module) {
  AddressRange extent{~std::uintptr_t{0}, 0};
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    extent.begin = std::min(extent.begin, module.dlpi_addr + segment.p_vaddr);
    extent.end = std::max(extent.end, module.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  return extent;
}

/// The loader has no name for the executable.
std::string_view path_of(const dl_phdr_info& module, std::array<char, PATH_MAX>& buffer) {
  if (*module.dlpi_name != '\0') return module.dlpi_name;
  const long size = raw_syscall(SYS_readlink, "/proc/self/exe", buffer.data(), buffer.size());
  return {buffer.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

RawModule describe_module(const dl_phdr_info& module, auto& text) {
  const AddressRange extent = extent_of(module);
  RawModule entry{.bias = module.dlpi_addr + (std::uint64_t{this_process().image} << kImageShift),
                  .begin = tagged(extent.begin),
                  .end = tagged(extent.end)};
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type == PT_NOTE && entry.build_id.size == 0)
      entry.build_id = add_text(text, build_id_in(module, segment));
  }
  std::array<char, PATH_MAX> buffer{};
  entry.path = add_text(text, path_of(module, buffer));
  return entry;
}

int add_module(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
  lane().modules.push(describe_module(*module, lane().module_text));
  return 0;
}

int add_child_module(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
  const std::uint64_t begin = tagged(extent_of(*module).begin);
  for (const std::span<const RawModule> listed : {lane().modules.view(), lane().child_modules.view()}) {
    if (std::ranges::find(listed, begin, &RawModule::begin) != listed.end()) return 0;
  }
  lane().has_notes = true;
  lane().child_modules.push(describe_module(*module, lane().text));
  return 0;
}

}  // namespace

void register_object(Object& object, ObjectKind kind, std::uintptr_t address) {
  const bool is_number = kind == ObjectKind::task || kind == ObjectKind::descriptor;
  if (!lane().objects.push({is_number ? address : tagged(address), kind})) refuse(Topic::too_many_objects);
  object.id = static_cast<ObjectId>(lane().objects.size);
  object.kind = kind;
  object.image = this_process().image;
  object.address = address;
}

void record_long_operation(EventKind kind, std::uint8_t flags, const Task& task) {
  if (task.stack != StackId::none)
    record({.kind = EventKind::stack, .task = task.id, .value = raw(task.stack)});
  const Object* object = task.pending.object;
  record({kind, flags, task.id, raw(task.site), object != nullptr ? raw(object->id) : 0});
}

SiteId add_site(Op op, Code code, std::uint64_t key) {
  const auto address = reinterpret_cast<std::uint64_t>(code);
  if (!lane().sites.push({address == 0 ? 0 : (key >> 8) - 1, op})) {
    refuse(Topic::too_many_sites);
  }
  return this_run().site_ids[key] = static_cast<SiteId>(lane().sites.size);
}

StackId add_stack(std::span<const std::uint64_t> frames) {
  std::uint64_t hash = tagged(frames.size());
  for (const std::uint64_t frame : frames) hash = fold(hash, frame);
  StackId& id = this_run().stack_ids[hash];
  if (id != StackId::none) return id;
  lane().has_notes = true;
  const Slice slice{static_cast<std::uint32_t>(lane().frames.size),
                    static_cast<std::uint32_t>(frames.size())};
  if (!lane().frames.append(frames)) return id;
  for (std::uint64_t& frame : std::span(&lane().frames.items[slice.begin], slice.size)) frame = tagged(frame);
  if (lane().stacks.push(slice)) id = static_cast<StackId>(lane().stacks.size);
  return id;
}

StackId capture_stack() {
  struct Walk {
    std::array<std::uint64_t, kMaxFrames> frames{};
    std::size_t size = 0;
    bool only_engine = true;
  } walk;
  const Uncontrolled uncontrolled;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<Walk*>(data);
        int interrupted = 0;
        const std::uint64_t code = _Unwind_GetIPInfo(context, &interrupted);
        // What came before is the signal's handler, unless a trapped call went on to the program's own.
        if (interrupted != 0 && (found.only_engine || !follows_system_call(code))) found.size = 0;
        found.only_engine = (found.only_engine || found.size == 0) && is_engine_code(code);
        if (code != 0) found.frames[found.size++] = interrupted != 0 ? code : code - 1;
        return found.size == kMaxFrames ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &walk);
  return add_stack({walk.frames.data(), walk.size});
}

void add_note(NoteKind kind, std::string_view text, const NoteDetails& details) {
  add_raw_note(kind, Topic::none, text, details);
}

void add_note(NoteKind kind, const Message& message, const NoteDetails& details) {
  add_raw_note(kind, message.topic(), message.arguments(), details);
}

void list_modules() {
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* out) {
        *static_cast<unsigned long long*>(out) = module->dlpi_adds;
        return 1;
      },
      &loads);
  if (std::exchange(worker.loads_listed, loads) == loads) return;
  if (!is_first_process() || this_process().image != 0) {
    dl_iterate_phdr(add_child_module, nullptr);
    return;
  }
  lane().modules.size = 0;
  lane().module_text.size = 0;
  dl_iterate_phdr(add_module, nullptr);
}

std::uint64_t hash_of_modules() {
  std::uint64_t hash = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* out) {
        auto& sum = *static_cast<std::uint64_t*>(out);
        std::array<char, PATH_MAX> buffer{};
        sum = fold(fold(sum, module->dlpi_addr), std::hash<std::string_view>()(path_of(*module, buffer)));
        return 0;
      },
      &hash);
  return hash;
}

void reset_log() {
  Lane& shared = lane();
  shared.outcome = {};
  shared.choices = 0;
  shared.input.read = 0;
  shared.directives_followed = 0;
  shared.setup_steps = 0;
  shared.clock_readings.size = 0;
  shared.running_process.store(0, std::memory_order_relaxed);
  shared.sites.size = 0;
  shared.objects.size = 0;
  shared.events.size = 0;
  if (std::exchange(shared.has_notes, false)) {
    shared.stacks.size = 0;
    shared.frames.size = 0;
    shared.notes.size = 0;
    shared.text.size = 0;
    shared.child_modules.size = 0;
  }
}

}  // namespace reweave::engine
