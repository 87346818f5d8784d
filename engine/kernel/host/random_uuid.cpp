#include "engine/kernel/host/random_uuid.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "engine/kernel/host/machine.h"

namespace reweave::engine {

long replace_uuid(const Call& call, std::span<const iovec> buffers, long result) {
  // Version 4 of RFC 4122, in which the digit at `y` has only two random bits.
  constexpr std::string_view kForm = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  constexpr std::string_view kDigits = "0123456789abcdef";
  if (result <= 0) return result;
  std::array<std::uint8_t, kForm.size()> random{};
  fill_randomly(call.task, random.data(), random.size());
  const long end = std::min(raw_syscall(SYS_lseek, call.fd(), 0, SEEK_CUR), std::ssize(kForm) + 1);
  auto at = static_cast<std::size_t>(std::max(end - result, 0L));
  for (const iovec& buffer : buffers) {
    for (char& digit : std::span(static_cast<char*>(buffer.iov_base), buffer.iov_len)) {
      if (at >= std::min<std::size_t>(end, kForm.size())) return result;
      if (kForm[at] == 'x') digit = kDigits[random[at] % 16];
      if (kForm[at] == 'y') digit = kDigits[8 + random[at] % 4];
      ++at;
    }
  }
  return result;
}

}  // namespace reweave::engine
