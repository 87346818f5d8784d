// reweave's library: bubbles, and the primitives that go with them. docs/bubbles.md is the guide.
// <reweave/property.h>, which needs RapidCheck, is separate.
#pragma once

// IWYU pragma: begin_exports
#include "reweave/chan.h"
#include "reweave/choose.h"
#include "reweave/connection.h"
#include "reweave/context.h"
#include "reweave/explore.h"
#include "reweave/linearizable.h"
#include "reweave/select.h"
#include "reweave/task.h"
#include "reweave/timer.h"

// The target reweave::gtest defines the first, and <gtest/gtest.h> the second.
#if defined(REWEAVE_WITH_GTEST) || defined(GTEST_TEST)
#include "reweave/gtest.h"
#endif
// IWYU pragma: end_exports
