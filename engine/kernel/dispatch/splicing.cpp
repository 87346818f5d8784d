#include "engine/kernel/dispatch/splicing.h"

#include <cerrno>

#include "engine/kernel/dispatch/transfer.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/net/socket.h"
#include "engine/kernel/net/tcp.h"
#include "engine/kernel/net/udp_calls.h"

namespace reweave::engine {
namespace {

/// The index of the argument that says how many bytes to move.
std::size_t count_argument(const Call& call) {
  return call.number == SYS_tee ? 2 : call.number == SYS_sendfile ? 3 : 4;
}

bool is_pipe(const Description& description) {
  return description.kind == FileKind::pipe || description.kind == FileKind::input;
}

bool has_splice_offset(const Call& call) {
  return call.number == SYS_splice && (call.words[1] != 0 || call.words[3] != 0);
}

long splice_to_tcp(const Call& call, int from, const Description& source, TcpSocket& target,
                   std::size_t done) {
  const bool is_allowed =
      call.number == SYS_sendfile ? source.link == nullptr : call.number == SYS_splice && is_pipe(source);
  if (!is_allowed || has_splice_offset(call)) return is_allowed && call.words[1] != 0 ? -ESPIPE : -EINVAL;
  auto* offset = call.number == SYS_sendfile ? call.get<off_t*>(2) : nullptr;
  return target.send(call.get<std::size_t>(count_argument(call)), 0, done, [&](std::span<char> room) {
    if (offset == nullptr)
      return without_blocking(from, [&] { return raw_syscall(SYS_read, from, room.data(), room.size()); });
    const long count = raw_syscall(SYS_pread64, from, room.data(), room.size(), *offset);
    if (count > 0) *offset += count;
    return count;
  });
}

long splice_from_tcp(const Call& call, TcpSocket& source, int to, const Description& target) {
  if (call.number == SYS_tee || !is_pipe(target) || has_splice_offset(call)) return -EINVAL;
  return source.receive(call.get<std::size_t>(count_argument(call)), 0, 0, [&](std::span<char> bytes) {
    return without_blocking(to, [&] { return raw_syscall(SYS_write, to, bytes.data(), bytes.size()); });
  });
}

/// Without blocking. `done` is how many bytes the call has moved already.
long attempt_splice(const Call& call, int from, int to, std::size_t done) {
  const Description& source = *describe(from);
  const Description& target = *describe(to);
  if (TcpSocket* tcp = modelled_tcp(target)) return splice_to_tcp(call, from, source, *tcp, done);
  if (TcpSocket* tcp = modelled_tcp(source)) return splice_from_tcp(call, *tcp, to, target);
  return without_blocking(from, [&] { return without_blocking(to, [&] { return call.pass_on(); }); });
}

/// Waits until some bytes have moved.
long splice_some(const Call& call, int from, int to, std::size_t done) {
  const bool asks_not_to_block =
      call.number != SYS_sendfile && (call.get<unsigned>(count_argument(call) + 1) & SPLICE_F_NONBLOCK) != 0;
  for (;;) {
    step_on(call, Op::read, from);
    Description* target = step_on(call, Op::write, to);
    Description* source = describe(from);
    if (source == nullptr || target == nullptr) return -EBADF;
    if (source->is_standard_input)
      use_standard_input(from, StandardInput::Demand::read, call.get<std::size_t>(count_argument(call)));
    note_file_written(to);
    for (Description* end : {source, target}) leave_udp_to_kernel(*end);
    if (source->link == nullptr && target->link == nullptr) return call.pass_on();
    const long result = attempt_splice(call, from, to, done);
    if (result != -EAGAIN) {
      if (source->link != nullptr) note_moved(call.task, *source, true);
      if (target->link != nullptr) note_moved(call.task, *target, false);
      return finish_write(call, result, done > 0 ? MSG_NOSIGNAL : 0);
    }
    if (source->link != nullptr) record_also(call.task, *source->link, Access::write);
    const bool starved = source->link != nullptr && ready_events(from, POLLIN) == 0;
    BlockingCall blocking(call, starved ? Op::read : Op::write, starved ? from : to,
                          starved ? *source : *target, starved ? POLLIN : POLLOUT);
    if (const long error = blocking.wait(!asks_not_to_block); error != 0) return error;
  }
}

/// Whether the call goes on after a part, as sendfile does to a socket that has filled up.
bool sends_everything(const Call& call, int to) {
  const Description* target = find_description(to);
  return call.number == SYS_sendfile && target != nullptr && target->kind == FileKind::socket &&
         !is_nonblocking(to);
}

}  // namespace

long transfer_between(const Call& call, int from, int to) {
  Call rest = call;
  for (long done = 0;;) {
    const long result = splice_some(rest, from, to, static_cast<std::size_t>(done));
    if (result <= 0) return done > 0 ? done : result;
    done += result;
    rest.words[count_argument(call)] -= result;
    if (rest.words[count_argument(call)] == 0 || !sends_everything(call, to)) return done;
  }
}

}  // namespace reweave::engine
