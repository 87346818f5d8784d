// A callable of any type, move-only ones included, in a form that can cross into the shared library.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace reweave::detail {

class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;
  virtual void run() = 0;
};

template <class Function>
std::unique_ptr<Job> make_job(Function&& function) {
  class Call final : public Job {
   public:
    explicit Call(Function&& given) : function_(std::forward<Function>(given)) {}
    void run() override { std::invoke(function_); }

   private:
    std::decay_t<Function> function_;
  };
  return std::make_unique<Call>(std::forward<Function>(function));
}

}  // namespace reweave::detail
