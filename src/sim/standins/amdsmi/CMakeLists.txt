# Programs that have no sanitizer's runtime must be able to load it.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

add_library(standin-amdsmi SHARED amdsmi.cpp)
target_include_directories(standin-amdsmi PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(standin-amdsmi PROPERTIES OUTPUT_NAME amd_smi
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/standins)
