# Sets reweave_can_test. The tests run real third-party code, which a plain build should not have to install.

set(reweave_can_test ${PROJECT_IS_TOP_LEVEL})
if(reweave_can_test AND NOT DEFINED REWEAVE_BUILD_TESTS)
  foreach(header gmock/gmock.h leveldb/db.h spdlog/spdlog.h asio.hpp absl/base/config.h
                 concurrentqueue catch2 doctest/doctest.h)
    unset(reweave_header_folder)
    find_path(reweave_header_folder ${header} NO_CACHE)
    if(NOT reweave_header_folder)
      message(STATUS "Leaving out the tests, which need <${header}>. ./dev test installs what they need.")
      set(reweave_can_test OFF)
      break()
    endif()
  endforeach()
endif()
