find_package(Protobuf REQUIRED)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/v1/recording.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/proto/v1/recording.pb.cc ${generated}/proto/v1/recording.pb.h
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated} ${schema}
  DEPENDS ${schema}
  VERBATIM)

add_custom_target(reweave_proto_sources DEPENDS ${generated}/proto/v1/recording.pb.cc)
add_dependencies(reweave_generated reweave_proto_sources)

add_library(reweave_proto STATIC ${generated}/proto/v1/recording.pb.cc)
add_dependencies(reweave_proto reweave_proto_sources)
target_include_directories(reweave_proto SYSTEM PUBLIC ${generated})
target_link_libraries(reweave_proto PUBLIC protobuf::libprotobuf-lite)
