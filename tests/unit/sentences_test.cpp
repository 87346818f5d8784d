#include "report/wording/sentences.h"

#include <gtest/gtest.h>

namespace reweave::report {
namespace {

using recorder::message;

TEST(Sentences, FillInArguments) {
  EXPECT_EQ(sentence_of(message(Topic::too_many_steps, 12U)), "the run was still going after 12 steps");
}

TEST(Sentences, NestMessages) {
  EXPECT_EQ(sentence_of(message(Topic::raised_outside, message(Topic::nil_channel))),
            "a nil channel, whose count was raised outside the bubble");
}

TEST(Sentences, KeepTheProgramsBracesAsText) {
  EXPECT_EQ(sentence_of(message(Topic::named_channel, "{}", "a.cpp", 3U)), "channel {} (made at a.cpp:3)");
}

TEST(Sentences, ShowAStoredSentenceAsItIs) {
  EXPECT_EQ(sentence_of({Topic::none, "as {stored}"}), "as {stored}");
}

}  // namespace
}  // namespace reweave::report
