# Programs that have no sanitizer's runtime must be able to load it.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

add_library(standin-level-zero SHARED level_zero.cpp)
target_include_directories(standin-level-zero PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(standin-level-zero PROPERTIES OUTPUT_NAME ze_loader SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/standins)
