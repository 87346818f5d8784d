#include "report/wording/sentences.h"

#include <algorithm>
#include <charconv>

#include "report/wording/templates.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

/// A recording from elsewhere could nest them without end.
constexpr int kDeepestNesting = 64;

/// Reads a message's arguments in order. Those that are missing are empty.
class Arguments {
 public:
  explicit Arguments(std::string_view bytes) : rest_(bytes) {}

  std::string sentence(std::uint64_t topic, int depth) {
    if (topic >= kTopics || depth > kDeepestNesting) return {};
    std::string text;
    std::string_view form = kTemplates.at(topic).second;
    for (std::size_t open = 0; (open = form.find('{')) != std::string_view::npos;) {
      const std::size_t close = form.find('}', open);
      text.append(form.substr(0, open)).append(field(form.substr(open + 1, close - open - 1), depth));
      form.remove_prefix(close + 1);
    }
    return text.append(form);
  }

 private:
  std::string_view next() {
    const std::string_view argument = rest_.substr(0, rest_.find(kArgumentEnd));
    rest_.remove_prefix(std::min(argument.size() + 1, rest_.size()));
    return argument;
  }

  static std::uint64_t number_in(std::string_view digits) {
    std::uint64_t number = 0;
    std::from_chars(digits.begin(), digits.end(), number);
    return number;
  }

  std::string field(std::string_view kind, int depth) {
    const std::string_view argument = next();
    if (kind.empty())
      return argument.starts_with(kNestedMessage) ? sentence(number_in(argument.substr(1)), depth + 1)
                                                  : std::string(argument);
    const std::uint64_t number = number_in(argument);
    if (kind == "time") return duration_text(Nanoseconds(static_cast<std::int64_t>(number)));
    if (!kind.starts_with("action")) return counted(number, kind);
    return action_text(static_cast<Op>(number % kOpTraits.size()),
                       kind == "action" ? std::string(next()) : "it");
  }

  std::string_view rest_;
};

}  // namespace

std::string sentence_of(const recorder::Message& message) {
  return message.topic == Topic::none ? message.arguments
                                      : Arguments(message.arguments).sentence(raw(message.topic), 0);
}

recorder::Message joined(Topic joint, std::span<const recorder::Message> parts) {
  if (parts.size() == 1) return parts.front();
  const std::size_t half = parts.size() / 2;
  return recorder::message(joint, joined(joint, parts.first(half)), joined(joint, parts.subspan(half)));
}

recorder::Message shared_names_in(const recorder::Trace& trace) {
  constexpr std::size_t kMostNames = 3;
  std::vector<recorder::Message> names = trace.messages(NoteKind::shared_name);
  if (names.empty()) return {Topic::something_outside};
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.push_back({Topic::others});
  }
  return joined(Topic::either, names);
}

}  // namespace reweave::report
