#include "engine/memory/race_facts.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "engine/core/log.h"
#include "engine/memory/state.h"

namespace reweave::engine::memory {

bool knows_any(RaceFact kind) {
  const auto learned = lane().learned.view();
  const auto first = std::ranges::lower_bound(learned, kind, {}, kind_of_fact);
  return first != learned.end() && kind_of_fact(*first) == kind;
}

std::uint64_t word_for(RaceFact kind, std::uintptr_t address) {
  dl_find_object module{};
  if (_dl_find_object(reinterpret_cast<void*>(address), &module) != 0) return 0;
  return race_fact(kind, module.dlfo_link_map->l_name, address - module.dlfo_link_map->l_addr);
}

bool is_learned(std::uint64_t word) {
  return word != 0 && std::ranges::binary_search(lane().learned.view(), word);
}

bool is_racy(Code code) {
  const auto address = reinterpret_cast<std::uintptr_t>(code);
  Map<bool>& answers = detector_state().is_racy_code;
  if (const bool* known = answers.find(address)) [[likely]]
    return *known;
  return answers[address] = is_learned(word_for(RaceFact::racy, address - 1));
}

bool is_in_suppressed_variable(std::uintptr_t address) {
  const auto learned = lane().learned.view();
  const auto count_up_to = [&](RaceFact kind) {
    return std::ranges::upper_bound(learned, word_for(kind, address)) -
           std::ranges::lower_bound(learned, kind, {}, kind_of_fact);
  };
  return word_for(RaceFact::variable_begin, address) != 0 &&
         count_up_to(RaceFact::variable_begin) > count_up_to(RaceFact::variable_end);
}

void publish_fact(std::uint64_t word) {
  if (word != 0 && !is_learned(word) && lane().new_facts.push(word)) lane().batch_ends = true;
}

}  // namespace reweave::engine::memory
