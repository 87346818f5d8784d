#include "engine/worker/coroutines.h"

#include <link.h>

#include <algorithm>
#include <array>

#include "engine/base/containers.h"
#include "engine/core/log.h"
#include "engine/core/program_memory.h"
#include "engine/core/state.h"
#include "engine/platform/coroutine_frame.h"
#include "engine/platform/process_memory.h"

namespace reweave::engine {
namespace {

/// A frame's size is not known, so its fields are looked for this far.
constexpr std::uintptr_t kLargestFrame = 1 << 20;

class FrameSearch {
 public:
  FrameSearch() {
    dl_iterate_phdr(
        [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
          for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
            if (const std::optional<ModuleCode> code = ModuleCode::of(*module, segment))
              static_cast<Vector<ModuleCode>*>(found)->push(*code);
          }
          return 0;
        },
        &modules_);
  }

  void look_through(AddressRange page, AddressRange mapping) {
    const std::uintptr_t end = std::min(page.end, mapping.end - sizeof(std::uintptr_t));
    for (std::uintptr_t at = page.begin; at < end; at += sizeof(std::uintptr_t)) {
      const auto* words = reinterpret_cast<const std::uintptr_t*>(at);
      // The two functions lie close together, which rules out most words at once.
      if (words[0] == words[1] || (words[0] ^ words[1]) >> 32 != 0) continue;
      const ModuleCode* code =
          std::ranges::find_if(modules_, [words](const ModuleCode& each) { return each.holds(words[0]); });
      if (code == modules_.end() || !may_begin_coroutine(*code, words[0], words[1])) continue;
      const std::uintptr_t place =
          suspension_point(*code, {at, std::min(mapping.end, at + kLargestFrame)}).value_or(words[0]);
      Place* known = std::ranges::find(places_, place, &Place::code);
      if (known != places_.end()) {
        ++known->frames;
      } else {
        places_.push({.code = place, .function = words[0], .frames = 1});
      }
    }
  }

  /// The supervisor knows the functions' names, and drops the notes that are not about coroutines.
  void add_notes() const {
    for (const Place& place : places_) {
      const std::array<std::uint64_t, 1> stack{place.code};
      add_note(NoteKind::coroutine, Message(Topic::suspended, place.frames),
               {.stack = add_stack(stack), .address = place.function});
    }
  }

 private:
  struct Place {
    std::uintptr_t code = 0;
    std::uintptr_t function = 0;
    std::uint64_t frames = 0;
  };

  Vector<ModuleCode> modules_;
  Vector<Place> places_;
};

}  // namespace

void note_suspended_coroutines() {
  const Verdict verdict = lane().outcome.verdict();
  const bool is_stuck = verdict == Verdict::deadlock || verdict == Verdict::hang || verdict == Verdict::leak;
  MappingList& mappings = *worker.mappings;
  if (!lane().order.detailed || !is_stuck || !mappings.read()) return;
  FrameSearch search;
  while (const std::optional<Mapping> mapping = mappings.next()) {
    if (!mapping->is_writable() || mapping->is_shared || kEngineMappings.has(mapping->range.begin)) continue;
    for_each_used_page(mapping->range, [&](AddressRange page) { search.look_through(page, mapping->range); });
  }
  search.add_notes();
}

}  // namespace reweave::engine
