// A callable of any type, move-only ones included, as a job of the C interface.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "reweave/detail/abi.h"

namespace reweave::detail {

template <class Function>
struct Job : reweave_job {
  template <class Given>
  Job(std::in_place_t /*tag*/, Given&& given)
      : reweave_job{run_job, destroy_job}, function(std::forward<Given>(given)) {}

  /// Not noexcept, which would unwind the stack of an uncaught exception before it could be reported.
  static void run_job(reweave_job* self) { std::invoke(static_cast<Job*>(self)->function); }
  static void destroy_job(reweave_job* self) noexcept { delete static_cast<Job*>(self); }

  Function function;
};

/// The caller owns the result.
template <class Function>
[[nodiscard]] reweave_job* make_job(Function&& function) {
  return new Job<std::decay_t<Function>>(std::in_place, std::forward<Function>(function));
}

struct DestroyJob {
  void operator()(reweave_job* job) const noexcept { job->destroy(job); }
};

}  // namespace reweave::detail
