// Lets the running task go straight through the places that a plan names, which are mostly a library's own
// locks. The strategy sees only the rest, and so spends its switches there.
#include <algorithm>

#include "engine/strategy/place.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

/// The strategy is asked after this many steps all the same, since the task may be polling.
constexpr std::uint32_t kLongestQuietStretch = 4096;

class QuietSites final : public PickerWrapper {
 public:
  QuietSites(Picker& inner, std::span<const std::uint64_t> codes, std::uint64_t& choice_points)
      : PickerWrapper(inner), codes_(codes), choice_points_(choice_points) {}

  Task& pick(const Candidates& from, Task* current) override {
    if (current == nullptr || current->yielding || ++stretch_ > kLongestQuietStretch ||
        !std::ranges::binary_search(codes_, traced_code(*current))) {
      stretch_ = 0;
      return inner_.pick(from, current);
    }
    choice_points_ -= from.ready.size() > 1 ? 1 : 0;
    return *current;
  }

 private:
  std::span<const std::uint64_t> codes_;
  std::uint64_t& choice_points_;
  std::uint32_t stretch_ = 0;
};

}  // namespace

Picker& make_quiet_sites(Picker& inner, std::span<const std::uint64_t> codes, std::uint64_t& choice_points) {
  return make_for_run<QuietSites>(inner, codes, choice_points);
}

}  // namespace reweave::engine
