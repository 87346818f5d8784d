#include "engine/snapshot/log_prefix.h"

#include <cstring>

#include "engine/core/log.h"
#include "engine/snapshot/area.h"

namespace reweave::engine::snapshot {
namespace {

using SavedLog = Table<std::byte, kAreaBytes - kPageSize>;

SavedLog& saved_log() { return in_area<SavedLog>(Area::log); }

}  // namespace

bool save_log_prefix() {
  bool fits = true;
  for_each_log_part([&](const auto& part) {
    if constexpr (requires { part.items; }) {
      fits = fits && saved_log().append(std::as_bytes(std::span(&part.size, 1))) &&
             saved_log().append(std::as_bytes(part.view()));
    } else {
      fits = fits && saved_log().append(std::as_bytes(std::span(&part, 1)));
    }
  });
  return fits;
}

void put_log_prefix_back(bool is_intact) {
  const std::byte* saved = saved_log().items.data();
  const auto take = [&](void* to, std::size_t bytes, bool is_wanted) {
    if (is_wanted) std::memcpy(to, saved, bytes);
    saved += bytes;
  };
  for_each_log_part([&](auto& part) {
    if constexpr (requires { part.items; }) {
      take(&part.size, sizeof part.size, true);
      take(part.items.data(), part.view().size_bytes(), !is_intact);
    } else {
      take(&part, sizeof part, true);
    }
  });
}

}  // namespace reweave::engine::snapshot
