find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)

reweave_component(reweave_report reweave_recorder nlohmann_json::nlohmann_json pugixml)

# The timeline page is compiled into the program, so that an export needs no installed files.
set(page_script "")
foreach(part style.css body.html model.js lanes.js panels.js graph.js main.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
  file(READ page/${part} text)
  if(part MATCHES "js$")
    string(APPEND page_script "${text}")
  else()
    get_filename_component(name ${part} NAME_WE)
    set(page_${name} "${text}")
  endif()
endforeach()
configure_file(page/page.h.in generated/report/page.h @ONLY)
target_include_directories(reweave_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
