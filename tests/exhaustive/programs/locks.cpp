// Includes <atomic>, as most programs do through some header, but has no code from it.
#include <atomic>
#include <memory>
#include <mutex>

#include "scenarios.h"

int main() {
  const auto mutex = std::make_shared<std::mutex>();
  const auto work = [mutex] { const std::lock_guard lock(*mutex); };
  together(work, work);
}
