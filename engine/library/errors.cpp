#include "engine/library/errors.h"

#include <cerrno>
#include <cstdlib>
#include <new>
#include <string>
#include <system_error>

namespace reweave::engine {
namespace {

constexpr reweave_error kNoMemory{reweave_error_no_memory, ENOMEM, detail::to_c("out of memory")};

}  // namespace

void misuse(std::string_view message) { throw UsageError(std::string(message)); }

const reweave_error* to_c(const std::exception& exception) noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) return &kNoMemory;
  const std::string_view message = exception.what();
  void* const block = std::malloc(sizeof(reweave_error) + message.size());
  if (block == nullptr) return &kNoMemory;
  char* const text = static_cast<char*>(block) + sizeof(reweave_error);
  auto* const error =
      new (block) reweave_error{reweave_error_usage, 0, {text, message.copy(text, message.size())}};
  if (const auto* system = dynamic_cast<const std::system_error*>(&exception)) {
    error->kind = reweave_error_system;
    error->number = system->code().value();
  } else if (dynamic_cast<const CheckFailed*>(&exception) != nullptr) {
    error->kind = reweave_error_check_failed;
  }
  return error;
}

}  // namespace reweave::engine

void reweave_error_free(const reweave_error* error) {
  if (error != &reweave::engine::kNoMemory) std::free(const_cast<reweave_error*>(error));
}
