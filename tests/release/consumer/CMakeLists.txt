# Someone else's project. It gets reweave from REWEAVE_URL if that is set, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.22)
project(shop LANGUAGES CXX)
enable_testing()

# It has its own Protobuf, and even its own copy of reweave's schema: two in one process would abort.
find_package(Protobuf REQUIRED)
find_package(GTest REQUIRED)

if(REWEAVE_URL)
  include(FetchContent)
  FetchContent_Declare(reweave GIT_REPOSITORY ${REWEAVE_URL} GIT_TAG ${REWEAVE_COMMIT})
  FetchContent_MakeAvailable(reweave)
else()
  find_package(reweave 0.1 REQUIRED)
endif()

add_executable(explore explore.cpp)
target_link_libraries(explore PRIVATE reweave::reweave)

add_executable(with_gtest with_gtest.cpp)
target_link_libraries(with_gtest PRIVATE reweave::gtest GTest::gtest_main)

add_executable(racy racy.cpp)
reweave_instrument(racy)

protobuf_generate_cpp(schema_source schema_header recording.proto)
add_executable(with_protobuf with_protobuf.cpp ${schema_source})
target_link_libraries(with_protobuf PRIVATE reweave::reweave protobuf::libprotobuf)
