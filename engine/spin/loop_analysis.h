// Tells from the instructions that a task has just executed whether it is waiting, and on which loads.
//
// An instruction varies if its inputs differ from one iteration to the next, or come from one that varies.
// If the iterations take the same path, and neither a branch nor an address varies, every later iteration
// takes that path too: the loop ends only if something else changes its memory. A count of its turns does not
// disturb that proof, and a limit on the count does.
//
// A load is polled if the loop never changes what it reads, and that alone decides some branch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/platform/data_flow.h"

namespace reweave::engine {

struct LoopAnalysis {
  static constexpr std::size_t kMostPolled = 16;

  bool is_endless = false;
  bool changes_state = true;  ///< False only if it is endless, and each iteration is exactly the same.
  bool uses_memory = true;    ///< False only if it is endless, and neither loads nor stores.
  std::array<std::uintptr_t, kMostPolled> polled{};
  std::size_t polled_count = 0;

  /// The addresses of the instructions.
  [[nodiscard]] std::span<const std::uintptr_t> polled_loads() const { return {polled.data(), polled_count}; }
};

/// How much memory analyse_loop needs for a trace of this many instructions.
std::size_t scratch_bytes_for(std::size_t instructions);

/// `scratch` must be zeroed, and aligned as a word is. Allocates nothing, so a signal's handler may call it.
LoopAnalysis analyse_loop(std::span<const DataFlow> trace, std::span<std::byte> scratch);

}  // namespace reweave::engine
