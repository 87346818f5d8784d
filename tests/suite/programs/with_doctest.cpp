#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
#include <reweave/explore.h>

#include "work.h"

TEST_CASE("lost_first") { CHECK(sum(1) == 2); }
TEST_CASE("lost_second, times [10]") { REQUIRE(10 * sum(1) == 20); }
TEST_CASE("lock_order") { lock_both_ways(); }
TEST_CASE("always_wrong") { CHECK(sum(0) == 3); }
TEST_CASE("crashes") { crash_in_thread(); }
TEST_CASE("sound") { CHECK(sum(0) == 2); }
TEST_CASE("no_threads") { CHECK(1 + 1 == 2); }
TEST_CASE("disabled" * doctest::skip()) { FAIL("it ran"); }

TEST_SUITE("extra") {
  TEST_CASE("twin") { CHECK(sum(0) == 2); }
  TEST_CASE("twin") { CHECK(sum(0) == 4); }
  TEST_CASE("bubble") {
    const reweave::Result result = reweave::explore([] { CHECK(sum(1) == 2); });  // in a bubble
    REQUIRE_MESSAGE(result.passed(), result.report);
  }
}
