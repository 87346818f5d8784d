#define BOOST_TEST_MODULE sample
#define BOOST_TEST_DYN_LINK 1
#include <boost/test/unit_test.hpp>

#include "work.h"

namespace unit = boost::unit_test;

BOOST_AUTO_TEST_CASE(lost_first) { BOOST_CHECK_EQUAL(sum(1), 2); }
BOOST_AUTO_TEST_CASE(lost_second) { BOOST_REQUIRE_EQUAL(10 * sum(1), 20); }
BOOST_AUTO_TEST_CASE(lock_order, *unit::timeout(60)) { lock_both_ways(); }
BOOST_AUTO_TEST_CASE(always_wrong) { BOOST_CHECK_EQUAL(sum(0), 3); }
BOOST_AUTO_TEST_CASE(crashes) { crash_in_thread(); }
BOOST_AUTO_TEST_CASE(disabled, *unit::disabled()) { BOOST_FAIL("it ran"); }
BOOST_AUTO_TEST_CASE(skipped, *unit::precondition([](unit::test_unit_id) { return false; })) {
  BOOST_FAIL("it ran");
}

BOOST_AUTO_TEST_SUITE(inner, *unit::label("good"))
BOOST_AUTO_TEST_CASE(sound) { BOOST_CHECK_EQUAL(sum(0), 2); }
BOOST_AUTO_TEST_CASE(no_threads) { BOOST_CHECK_EQUAL(1 + 1, 2); }
BOOST_AUTO_TEST_SUITE_END()
