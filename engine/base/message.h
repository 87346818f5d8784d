// What a note says, as data: a topic and its arguments. The supervisor has the sentences.
#pragma once

#include <string_view>

#include "engine/base/text.h"
#include "engine/protocol/ids.h"
#include "engine/protocol/topic.h"

namespace reweave::engine {

class Message {
 public:
  /// Each argument is text or a whole number.
  template <class... Arguments>
  Message(Topic topic, const Arguments&... arguments)
      : topic_(topic) {  // NOLINT(google-explicit-constructor)
    ((arguments_.add(arguments), arguments_.add(std::string_view(&kArgumentEnd, 1))), ...);
  }

  /// The same with one more argument, which is a message itself.
  [[nodiscard]] Message with(const Message& inner) const {
    Message outer = *this;
    outer.arguments_.add(Text(std::string_view(&kNestedMessage, 1), raw(inner.topic_),
                              std::string_view(&kArgumentEnd, 1), inner.arguments()));
    return outer;
  }

  [[nodiscard]] Topic topic() const { return topic_; }
  /// Each ends with kArgumentEnd.
  [[nodiscard]] std::string_view arguments() const { return arguments_; }

  bool operator==(const Message& other) const {
    return topic_ == other.topic_ && arguments() == other.arguments();
  }

 private:
  Topic topic_;
  Text arguments_;
};

}  // namespace reweave::engine
