#include "engine/spin/loop_analysis.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/protocol/ids.h"

namespace reweave::engine {
namespace {

/// What a value depends on: a bit for each steady load, and the highest if it varies.
using Sources = std::uint64_t;
constexpr unsigned kMostLoads = 63;
constexpr Sources kVaries = Sources{1} << kMostLoads;

/// A loop that touches more bytes, or has more instructions, than half of this is taken to be computing.
constexpr std::size_t kTableSlots = 1 << 15;

/// A hash table in zeroed memory. Once it is half full, new keys share one spare value.
template <class Value>
class FixedTable {
 public:
  Value& operator[](std::uint64_t key) {
    for (std::uint64_t index = fold(1, key);; ++index) {
      Slot& slot = slots_[index % kTableSlots];
      if (slot.is_used && slot.key == key) return slot.value;
      if (slot.is_used) continue;
      if (is_full()) return spare_;
      ++size_;
      return (slot = {key, true, {}}).value;
    }
  }

  [[nodiscard]] bool is_full() const { return size_ >= kTableSlots / 2; }

 private:
  struct Slot {
    std::uint64_t key;
    bool is_used;
    Value value;
  };

  std::size_t size_;
  Value spare_;
  std::array<Slot, kTableSlots> slots_;
};

struct ByteState {
  Sources sources;
  bool is_overwritten;  ///< By an instruction that does not load it too, as `xchg` does.
};

/// The executions of one instruction on one address.
struct Executions {
  std::uint64_t inputs;
  std::uint32_t count;
  bool varies;
};

struct Tables {
  FixedTable<ByteState> bytes;
  FixedTable<Executions> executions;
};

bool is_empty(AddressRange range) { return range.begin == range.end; }

/// The length of the shortest run of instructions that the whole trace repeats, by the failure function of
/// Knuth, Morris and Pratt.
std::size_t period_of(std::span<const DataFlow> trace, std::span<std::uint32_t> borders) {
  for (std::size_t end = 1; end < trace.size(); ++end) {
    std::uint32_t length = borders[end - 1];
    while (length != 0 && trace[end].code != trace[length].code) length = borders[length - 1];
    borders[end] = length + (trace[end].code == trace[length].code ? 1 : 0);
  }
  return trace.size() - borders[trace.size() - 1];
}

class FlowAnalysis {
 public:
  FlowAnalysis(std::span<const DataFlow> trace, std::size_t period, Tables& tables)
      : trace_(trace), period_(2 * period <= trace.size() ? period : 0), tables_(&tables) {}

  LoopAnalysis run() && {
    for (const DataFlow& flow : trace_) survey(flow);
    // What varies in one iteration may reach a further instruction in the next.
    const std::size_t length = period_ != 0 ? period_ : trace_.size();
    std::size_t varying = 0;
    for (std::size_t before = SIZE_MAX; varying != before;) {
      before = std::exchange(varying, 0);
      deciding_ = 0;
      for (std::size_t index = 0; index < length; ++index) varying += follow(index) ? 1 : 0;
      if (period_ == 0) break;
    }
    if (tables_->bytes.is_full() || tables_->executions.is_full()) return {};

    LoopAnalysis result{.is_endless = period_ != 0 && !may_leave_path_};
    if (result.is_endless) {
      result.changes_state = varying != 0;
      result.uses_memory = !std::ranges::all_of(
          trace_, [](const DataFlow& flow) { return is_empty(flow.loaded) && is_empty(flow.stored); });
    }
    for (; deciding_ != 0 && result.polled_count < LoopAnalysis::kMostPolled; deciding_ &= deciding_ - 1)
      result.polled[result.polled_count++] = loads_[std::countr_zero(deciding_)];
    return result;
  }

 private:
  Executions& executions_of(const DataFlow& flow) {
    return tables_->executions[fold(fold(1, flow.code), flow.loaded.begin)];
  }

  void survey(const DataFlow& flow) {
    Executions& executions = executions_of(flow);
    executions.varies = executions.varies || (executions.count != 0 && executions.inputs != flow.inputs);
    executions.inputs = flow.inputs;
    ++executions.count;
    if (flow.stored.begin == flow.loaded.begin) return;
    for (std::uintptr_t at = flow.stored.begin; at < flow.stored.end; ++at)
      tables_->bytes[at].is_overwritten = true;
  }

  /// Whether the instruction's own inputs or addresses differ between iterations.
  bool differs(std::size_t index) {
    const DataFlow& flow = trace_[index];
    if (period_ == 0) return executions_of(flow).varies;
    const DataFlow& next = trace_[index + period_];
    const bool moves = flow.loaded.begin != next.loaded.begin || flow.stored.begin != next.stored.begin;
    may_leave_path_ = may_leave_path_ || moves;
    return moves || flow.inputs != next.inputs;
  }

  /// The bit of a load that comes back to the same unchanged memory. Otherwise 0.
  Sources steady_load(const DataFlow& flow) {
    if (is_empty(flow.loaded) || !flow.may_poll || tables_->bytes[flow.loaded.begin].is_overwritten ||
        executions_of(flow).count < 2)
      return 0;
    const std::span known(loads_.data(), load_count_);
    const auto index = static_cast<std::size_t>(std::ranges::find(known, flow.code) - known.begin());
    if (index == kMostLoads) return 0;
    if (index == load_count_) loads_[load_count_++] = flow.code;
    return Sources{1} << index;
  }

  [[nodiscard]] Sources sources_of(RegisterSet registers) const {
    Sources sources = 0;
    for (; registers != 0; registers &= registers - 1) sources |= registers_[std::countr_zero(registers)];
    return sources;
  }

  /// Passes the sources of an instruction's inputs on to its outputs. Returns whether they vary.
  bool follow(std::size_t index) {
    const DataFlow& flow = trace_[index];
    const bool has_varying_address = (sources_of(flow.steers) & kVaries) != 0;
    Sources sources = sources_of(flow.reads);
    for (std::uintptr_t at = flow.loaded.begin; at < flow.loaded.end; ++at)
      sources |= tables_->bytes[at].sources;
    if (differs(index) || flow.is_opaque || has_varying_address) sources |= kVaries;
    const bool varies = (sources & kVaries) != 0;
    if (!varies) sources |= steady_load(flow);

    // An opaque instruction may store where it does not say.
    may_leave_path_ = may_leave_path_ || has_varying_address || (varies && flow.is_branch) ||
                      (flow.is_opaque && !is_empty(flow.stored));
    if (flow.is_conditional && !varies) deciding_ |= sources;
    for (RegisterSet left = flow.writes; left != 0; left &= left - 1)
      registers_[std::countr_zero(left)] = sources;
    for (std::uintptr_t at = flow.stored.begin; at < flow.stored.end; ++at)
      tables_->bytes[at].sources = sources;
    return varies;
  }

  std::span<const DataFlow> trace_;
  std::size_t period_;  ///< 0 unless the trace has two whole iterations.
  Tables* tables_;
  std::array<Sources, 8 * sizeof(RegisterSet)> registers_{};
  std::array<std::uintptr_t, kMostLoads> loads_{};
  std::size_t load_count_ = 0;
  Sources deciding_ = 0;
  bool may_leave_path_ = false;
};

}  // namespace

std::size_t scratch_bytes_for(std::size_t instructions) {
  return sizeof(Tables) + instructions * sizeof(std::uint32_t);
}

LoopAnalysis analyse_loop(std::span<const DataFlow> trace, std::span<std::byte> scratch) {
  if (trace.empty()) return {};
  const std::span borders(reinterpret_cast<std::uint32_t*>(scratch.data() + sizeof(Tables)), trace.size());
  return FlowAnalysis(trace, period_of(trace, borders), *reinterpret_cast<Tables*>(scratch.data())).run();
}

}  // namespace reweave::engine
