// The race detector's vector clocks and shadow cells. The addresses are made up, since nothing reads them.
#include "engine/memory/detector.h"

#include <gmock/gmock.h>

#include <deque>
#include <vector>

#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/memory/access.h"
#include "tests/unit/engine_fixture.h"

namespace reweave::engine::memory {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr std::uintptr_t kAddress = 0x1000'0000;

class DetectorTest : public EngineTest {
 protected:
  void SetUp() override {
    EngineTest::SetUp();
    lane().order.settings.races = Races::report;
    std::ignore = *worker.detector;
    start_detector();
  }

  TaskState& new_task(TaskState* parent = nullptr) {
    Task& task = tasks_.emplace_back();
    task.id = static_cast<TaskId>(tasks_.size());
    add_task_state(task, parent);
    return state_of(task);
  }

  /// Returns whether the access races. Each comes from new code, so that no report is dropped as a repeat.
  bool races(TaskState& task, Record kind, std::uintptr_t address = kAddress, std::size_t size = kGranule) {
    const std::size_t before = lane().notes.size;
    check_access(task, address, size, kind, task.calls.origin(&kCode.at(++accesses_)));
    return std::ranges::any_of(lane().notes.view().subspan(before),
                               [](const auto& note) { return note.kind == NoteKind::race; });
  }

  /// The epoch and the bytes of each record in a cell.
  static std::vector<std::pair<Epoch, int>> records_at(std::uintptr_t address) {
    const Cell& cell = peek_cell(address);
    std::vector<Record> words(cell.words.begin(), cell.words.end() - (cell.is_special() ? 1 : 0));
    if (const Overflow* more = cell.overflow())
      words.insert(words.end(), more->more().begin(), more->more().end());
    std::vector<std::pair<Epoch, int>> records;
    for (const Record word : words) {
      if (word != 0) records.emplace_back(epoch_of(word), (word & kByteBits) >> 32);
    }
    return records;
  }

 private:
  static constexpr std::array<char, 256> kCode{};
  std::size_t accesses_ = 0;
  std::deque<Task> tasks_;
};

using VectorClocks = DetectorTest;
using ShadowCells = DetectorTest;

TEST_F(VectorClocks, OnlyRise) {
  VectorClock clock;
  clock.raise(5, 7);
  clock.raise(5, 3);
  clock.raise(100, 1);
  EXPECT_THAT((std::array{clock[4], clock[5], clock[100], clock[1000]}), ElementsAre(0, 7, 1, 0));
}

TEST_F(VectorClocks, JoinToTheLaterEpochOfEachSlot) {
  constexpr Epoch kLarge = 0x9000'0000;  // Negative, if it were compared as a signed number.
  VectorClock narrow;
  narrow.raise(0, kLarge);
  narrow.raise(1, 2);
  VectorClock wide;
  wide.raise(0, 1);
  wide.raise(1, 3);
  wide.raise(9, 4);
  narrow.join(wide);
  EXPECT_THAT((std::array{narrow[0], narrow[1], narrow[9], wide[0]}), ElementsAre(kLarge, 3, 4, 1));
}

TEST_F(VectorClocks, StartAtZeroInReusedMemory) {
  VectorClock clock;
  clock.raise(1, 7);
  clock.zero();
  EXPECT_EQ(clock[1], 0U);
  clock.raise(2, 7);
  clock.clear();
  clock.raise(0, 1);
  EXPECT_EQ(clock[2], 0U);
}

TEST_F(VectorClocks, OrderWhatCameBeforeAReleaseAndNothingAfter) {
  TaskState& sender = new_task();
  TaskState& receiver = new_task();
  // Enough rounds to cross into new blocks of epochs.
  for (Epoch round = 0; round < 3 * kEpochsPerBlock; ++round) {
    const Epoch before = sender.epoch;
    VectorClock lock;
    sender.release(lock);
    ASSERT_FALSE(receiver.knows(before));
    receiver.acquire(lock);
    ASSERT_TRUE(receiver.knows(before));
    ASSERT_FALSE(receiver.knows(sender.epoch));
    ASSERT_EQ(owner_of(sender.epoch).task, sender.task->id);
  }
}

TEST_F(VectorClocks, ReuseASlotOnlyForATaskThatComesAfterItsLastOwner) {
  TaskState& parent = new_task();
  TaskState& child = new_task(&parent);
  const Slot slot = child.slot;
  VectorClock exit;
  child.release(exit);
  remove_task_state(*child.task);
  EXPECT_NE(new_task(&parent).slot, slot);
  parent.acquire(exit);
  EXPECT_EQ(new_task(&parent).slot, slot);
}

TEST_F(ShadowCells, ConflictIfOneAccessWritesAndOneIsPlain) {
  TaskState& first = new_task();
  TaskState& second = new_task();
  std::uintptr_t address = kAddress;
  std::string table;
  for (const Record earlier : {kRead, kWrite, kAtomicRead, kAtomicWrite}) {
    for (const Record later : {kRead, kWrite, kAtomicRead, kAtomicWrite}) {
      EXPECT_FALSE(races(first, earlier, address += kGranule));
      table += races(second, later, address) ? 'X' : '.';
    }
    table += ' ';
  }
  EXPECT_EQ(table, ".X.X XXXX .X.. XX.. ");
}

TEST_F(ShadowCells, TellNeighbouringBytesApart) {
  TaskState& first = new_task();
  TaskState& second = new_task();
  EXPECT_FALSE(races(first, kWrite, kAddress + 6, 4));
  EXPECT_THAT(records_at(kAddress), ElementsAre(std::pair(first.epoch, 0xc0)));
  EXPECT_THAT(records_at(kAddress + kGranule), ElementsAre(std::pair(first.epoch, 0x03)));
  EXPECT_FALSE(races(second, kWrite, kAddress, 6));
  EXPECT_FALSE(races(second, kWrite, kAddress + 10, 1));
  EXPECT_TRUE(races(second, kWrite, kAddress + 9, 1));
}

TEST_F(ShadowCells, KeepAWriteUntilALaterWriteReplacesIt) {
  TaskState& parent = new_task();
  const Epoch written = parent.epoch;
  EXPECT_FALSE(races(parent, kWrite));
  TaskState& child = new_task(&parent);
  EXPECT_FALSE(races(child, kRead));
  EXPECT_THAT(records_at(kAddress),
              UnorderedElementsAre(std::pair(written, 0xff), std::pair(child.epoch, 0xff)));
  EXPECT_FALSE(races(child, kWrite));
  EXPECT_THAT(records_at(kAddress), ElementsAre(std::pair(child.epoch, 0xff)));
}

TEST_F(ShadowCells, RememberMoreReadersThanTheyHaveWords) {
  constexpr std::size_t kReaders = 9;
  for (std::size_t unordered = 0; unordered < kReaders; ++unordered) {
    const std::uintptr_t address = kAddress + unordered * kGranule;
    VectorClock lock;
    for (std::size_t index = 0; index < kReaders; ++index) {
      TaskState& reader = new_task();
      EXPECT_FALSE(races(reader, kRead, address));
      if (index != unordered) reader.release(lock);
    }
    EXPECT_EQ(records_at(address).size(), kReaders);
    TaskState& writer = new_task();
    writer.acquire(lock);
    EXPECT_TRUE(races(writer, kWrite, address)) << unordered;
  }
}

TEST_F(ShadowCells, AreFreedAndForgottenAcrossPages) {
  const std::uintptr_t begin = kAddress + kPage - kGranule;
  const std::size_t size = kPage + 2 * kGranule;
  EXPECT_FALSE(races(new_task(), kWrite, kAddress, 3 * kPage));
  mark_freed(begin, size);
  for (std::uintptr_t at = kAddress; at < kAddress + 3 * kPage; at += kGranule)
    ASSERT_EQ(peek_cell(at).is_freed(), at - begin < size) << at;
  forget_range(begin, size);
  for (std::uintptr_t at = kAddress; at < kAddress + 3 * kPage; at += kGranule)
    ASSERT_EQ(peek_cell(at).is_empty(), at - begin < size) << at;
}

TEST_F(ShadowCells, AreEmptyInTheNextRun) {
  EXPECT_FALSE(races(new_task(), kWrite, kAddress, 2 * kGranule));
  begin_run();
  start_detector();
  EXPECT_THAT(records_at(kAddress), IsEmpty());
  // This gives the page the chunk that the last run used.
  EXPECT_FALSE(races(new_task(), kWrite));
  EXPECT_THAT(records_at(kAddress + kGranule), IsEmpty());
}

}  // namespace
}  // namespace reweave::engine::memory
