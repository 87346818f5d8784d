#include "catch2_macros.h"

#include "work.h"

TEST_CASE("lost_first") { CHECK(sum(1) == 2); }
TEST_CASE("lost_second, times [10]") { REQUIRE(10 * sum(1) == 20); }
TEST_CASE("lock_order") { lock_both_ways(); }
TEST_CASE("always_wrong") { CHECK(sum(0) == 3); }
TEST_CASE("crashes") { crash_in_thread(); }
TEST_CASE("sound", "[good]") { CHECK(sum(0) == 2); }
TEST_CASE("no_threads", "[good]") { CHECK(1 + 1 == 2); }
TEST_CASE("-odd \"name\"; [ \\ ~", "[.odd]") { CHECK(sum(0) == 2); }
