// How a call of reweave::explore asks a supervisor for a campaign.
//
// The caller forks a factory and sends one byte with two sockets: the factory's, and one of its own. It
// writes a ExploreCall on its own socket and reads an Answer. Both sides are of one release, so the fields
// are simply laid end to end.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "reweave/result.h"

namespace reweave {

/// If set, the descriptor of the socket to which every call is to go.
inline constexpr const char* kCallsVariable = "REWEAVE_CALLS";
/// Set if calls other than the one that kTestVariable names are to return at once, with no run made.
inline constexpr const char* kSkipVariable = "REWEAVE_SKIP_OTHER_TESTS";
/// What such a call prints, followed by its key.
inline constexpr std::string_view kSkipNotice = "reweave: skipping ";

/// Where `reweave serve` finds the socket on which its one call comes.
inline constexpr int kServeDescriptor = 3;

struct ExploreCall {
  std::string test;
  std::string directory;
  std::vector<std::string> command;
  std::vector<std::string> flags;  ///< As `reweave run` takes them.
  bool generates_input = false;

  void fields(auto& visit) { visit(test, directory, command, flags, generates_input); }
};

struct Answer {
  std::string wrong_call;  ///< If not empty, what is wrong with the options. There is no result then.
  Result result;

  void fields(auto& visit) {
    visit(wrong_call, result.verdict, result.runs, result.id, result.report, result.message, result.input,
          result.remarks, result.seed, result.steps, result.preemptions, result.tasks, result.trace_hash,
          result.exhausted, result.reproducible);
  }
};

namespace wire {

struct Writer {
  std::string bytes;

  void operator()(const auto&... values) { (put(values), ...); }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      put(value.size());
      for (const auto& item : value) put(item);
    }
  }
};

struct Reader {
  std::string_view bytes;

  void operator()(auto&... values) { (get(values), ...); }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      whole = whole && bytes.size() >= sizeof value;
      if (!whole) return;
      bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
      bytes.remove_prefix(sizeof value);
    } else {
      std::size_t size = 0;
      get(size);
      whole = whole && size <= bytes.size();
      value.resize(whole ? size : 0);
      for (auto& item : value) get(item);
    }
  }

  bool whole = true;
};

template <class Message>
std::string pack(Message message) {
  Writer writer;
  message.fields(writer);
  return std::move(writer.bytes);
}

/// Empty unless `bytes` is exactly one message.
template <class Message>
std::optional<Message> unpack(std::string_view bytes) {
  Reader reader{bytes};
  Message message;
  message.fields(reader);
  return reader.whole && reader.bytes.empty() ? std::optional(std::move(message)) : std::nullopt;
}

}  // namespace wire
}  // namespace reweave
