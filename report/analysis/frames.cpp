#include "report/analysis/frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "recorder/symbols/provenance.h"

namespace reweave::report {
namespace {

using Owner = Frame::Owner;

const Frame& no_frame() {
  static const Frame frame;
  return frame;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Without debug information, the name is all that tells a template of the runtime from the user's code.
bool is_runtime_function(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"std::", "__gnu_cxx::", "__gthread_", "__libc_", "reweave::", "__asan", "__ubsan", "__sanitizer",
       "__interceptor_", "asan_thread_start", "execute_native_thread_routine", "__cxa_",
       "__cxxabiv1::", "_Unwind_"});
  return name == "_start" ||
         std::ranges::any_of(kPrefixes, [name](std::string_view prefix) { return name.starts_with(prefix); });
}

Owner owner_of(const recorder::SourceLocation& location, const recorder::Module& module, bool is_executable) {
  if (recorder::is_runtime_module(module.path) || recorder::is_runtime_source(location.file)) {
    return Owner::runtime;
  }
  if (is_framework_function(location.name)) return Owner::runtime;
  if (location.file.empty() && is_runtime_function(location.name)) return Owner::runtime;
  if (recorder::is_installed_source(location.file)) return Owner::library;
  return is_executable || !location.text.empty() ? Owner::user : Owner::library;
}

/// Whether the frame calls code that was handed over earlier, unlike an algorithm that calls its argument.
bool runs_stored_code(const Frame& frame) {
  constexpr auto kCalls =
      std::to_array<std::string_view>({"function::operator()", "packaged_task::operator()",
                                       "coroutine_handle::resume", "coroutine_handle::operator()"});
  const auto is_call = [&frame](std::string_view call) { return frame.function.ends_with(call); };
  return frame.owner == Owner::library ||
         (frame.owner == Owner::runtime && std::ranges::any_of(kCalls, is_call));
}

std::optional<Job> job_in(const std::vector<Frame>& frames, const recorder::Trace& trace) {
  const Frame* called = nullptr;
  bool is_stored = false;
  for (const Frame& frame : frames) {
    if (called != nullptr && is_framework_function(frame.function)) break;  // A test is no job.
    if (frame.owner != Owner::user || frame.line == 0) {
      is_stored = is_stored || (called != nullptr && runs_stored_code(frame));
    } else if (is_stored) {
      const auto origin = std::ranges::find_if(trace.notes, [called](const recorder::Note& note) {
        return note.kind == NoteKind::job && note.address == called->address;
      });
      return Job{*called, frame.where, origin != trace.notes.end() ? origin->text : ""};
    } else {
      called = &frame;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_framework_function(std::string_view name) {
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({"testing::", "Catch::", "doctest::", "boost::unit_test::",
                                       "boost::test_tools::", "boost::execution_monitor::"});
  return std::ranges::any_of(kPrefixes, [name](std::string_view prefix) { return name.starts_with(prefix); });
}

std::string Job::name() const {
  std::string own = frame.function.substr(frame.function.rfind(':') + 1);
  if (own == "lambda" && !posted_at.empty())
    return "lambda of line " + posted_at.substr(posted_at.rfind(':') + 1);
  return own.starts_with("operator") ? frame.function : own;
}

const Frame& Backtrace::place() const {
  // A library that was linked statically is in the executable too, but has no lines.
  auto found =
      std::ranges::find_if(frames, [](const Frame& at) { return at.owner == Owner::user && at.line != 0; });
  if (found == frames.end()) found = std::ranges::find(frames, Owner::user, &Frame::owner);
  return found != frames.end() ? *found : innermost();
}

const Frame& Backtrace::innermost() const { return frames.empty() ? no_frame() : frames.front(); }

const Backtrace& Backtraces::of(StackId stack, SiteId site) {
  const bool has_stack = stack != StackId::none && !trace_->stack(stack).empty();
  const auto [entry, is_new] = folded_.try_emplace({stack, has_stack ? SiteId::none : site});
  if (is_new)
    entry->second = fold(has_stack ? trace_->stack(stack) : recorder::Stack{trace_->site(site).code});
  return entry->second;
}

Backtrace Backtraces::fold(const recorder::Stack& stack) const {
  Backtrace backtrace;
  for (const recorder::Address address : stack) append_frames(address, backtrace.frames);
  const Frame& place = backtrace.place();
  if (place.owner == Owner::user && &place != backtrace.frames.data())
    backtrace.call = std::prev(&place)->function;
  backtrace.job = job_in(backtrace.frames, *trace_);
  std::erase_if(backtrace.frames, [](const Frame& frame) { return frame.owner == Owner::runtime; });
  return backtrace;
}

void Backtraces::append_frames(recorder::Address address, std::vector<Frame>& frames) const {
  const auto module = std::ranges::find_if(trace_->modules, [address](const recorder::Module& candidate) {
    return address >= candidate.begin && address < candidate.end;
  });
  if (module == trace_->modules.end()) return;
  const auto known = trace_->symbols.find(address);
  const std::vector<recorder::SourceLocation> unknown(1);
  for (const recorder::SourceLocation& location : known != trace_->symbols.end() ? known->second : unknown) {
    frames.push_back({
        .owner = owner_of(location, *module, module == trace_->modules.begin()),
        .address = address,
        .function = location.name,
        .file = location.file,
        .line = location.line,
        .source = location.text,
        .where = location.line != 0
                     ? fmt::format("{}:{}", base_name(location.file), location.line)
                     : fmt::format("{}+{:#x}", base_name(module->path), address - module->bias),
    });
  }
}

}  // namespace reweave::report
