#include "engine/base/containers.h"

#include <gmock/gmock.h>

#include <map>
#include <string>

#include "engine/base/address_range.h"
#include "engine/base/environment.h"
#include "engine/base/random_source.h"
#include "engine/base/text.h"
#include "engine/core/lifecycle.h"
#include "tests/unit/engine_fixture.h"

namespace reweave::engine {
namespace {

using Containers = EngineTest;

TEST_F(Containers, ArenaTakesBackOnlyTheRunsMemory) {
  auto* lasting = static_cast<int*>(allocate_lasting(sizeof(int)));
  EXPECT_EQ(std::exchange(*lasting, 7), 0);
  char* first = static_cast<char*>(allocate_for_run(1));
  EXPECT_EQ(allocate_for_run(1), first + 16);
  begin_run();
  EXPECT_EQ(allocate_for_run(1), first);
  EXPECT_NE(allocate_lasting(sizeof(int)), lasting);
  EXPECT_EQ(*lasting, 7);
}

TEST_F(Containers, VectorKeepsItsItemsAsItGrows) {
  Vector<int> vector;
  for (int item = 0; item < 1000; ++item) vector.push(item);
  ASSERT_EQ(vector.size(), 1000U);
  for (int item = 1000; item-- != 0;) ASSERT_EQ(vector.pop(), item);
  EXPECT_TRUE(vector.empty());
}

TEST_F(Containers, MapAgreesWithTheStandardOne) {
  Map<int> map;
  std::map<std::uint64_t, int> expected;
  RandomSource random(1);
  for (int step = 0; step < 3000; ++step) {
    // Key 0 is also what an unused entry holds, and keys that differ only in their high bits collide.
    const std::uint64_t key = random.below(300) << (step % 2 == 0 ? 0 : 52);
    ASSERT_EQ(map.find(key) != nullptr, expected.contains(key)) << key;
    ASSERT_EQ(map[key] += step, expected[key] += step) << key;
  }
}

TEST_F(Containers, MapStartsEmptyInUsedMemory) {
  std::memset(allocate_for_run(4096), 0xff, 4096);
  begin_run();
  Map<int> map;
  EXPECT_EQ(map[1], 0);
  EXPECT_EQ(map.find(~std::uint64_t{0}), nullptr);
}

TEST_F(Containers, MapDoesNotMoveWithinWhatWasReserved) {
  for (std::uint32_t count = 1; count < 100; ++count) {
    Map<int> map;
    map[0] = 7;
    map.reserve(count);
    const int* first = map.find(0);
    for (std::uint32_t key = 1; key < count; ++key) map[key] = 1;
    ASSERT_EQ(map.find(0), first) << count;
    ASSERT_EQ(*first, 7);
  }
}

TEST_F(Containers, LazyMakesItsValueOnce) {
  struct Counter {
    int value = 5;
  };
  Lazy<Counter> lazy;
  EXPECT_EQ(lazy.if_made(), nullptr);
  ++(*lazy).value;
  EXPECT_EQ((*lazy).value, 6);
  EXPECT_EQ(lazy.if_made(), &*lazy);
}

TEST(AddressRanges, HoldTheirBeginningButNotTheirEnd) {
  const AddressRange range{16, 32};
  EXPECT_FALSE(range.has(15));
  EXPECT_TRUE(range.has(16));
  EXPECT_TRUE(range.has(31));
  EXPECT_FALSE(range.has(32));
  EXPECT_FALSE(AddressRange{}.has(nullptr));
}

TEST(Texts, JoinPartsAndDropWhatDoesNotFit) {
  EXPECT_EQ(std::string_view(Text("descriptor ", -3, " of ", 4U)), "descriptor -3 of 4");
  EXPECT_EQ(std::string_view(Text(std::string(510, 'a'), 1234)), std::string(510, 'a') + "12");
}

TEST(Environments, MatchWholeNames) {
  std::string longer = "PATHS=a";
  std::string wanted = "PATH=b=c";
  const std::array<char*, 3> variables{longer.data(), wanted.data(), nullptr};
  EXPECT_STREQ(find_variable(variables.data(), "PATH"), "b=c");
  EXPECT_EQ(find_variable(variables.data(), "PAT"), nullptr);
  EXPECT_EQ(find_variable(nullptr, "PATH"), nullptr);
}

}  // namespace
}  // namespace reweave::engine
