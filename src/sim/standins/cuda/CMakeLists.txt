add_library(standin-cuda SHARED driver.cpp)
add_library(standin-cudart SHARED runtime.cpp)
set_target_properties(standin-cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(standin-cudart PROPERTIES OUTPUT_NAME cudart SOVERSION 13 BUILD_RPATH "$ORIGIN")
target_link_libraries(standin-cudart PRIVATE standin-cuda)
foreach(target standin-cuda standin-cudart)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # A probe needs each function to be one of its own.
  target_compile_options(${target} PRIVATE -O0 -U_FORTIFY_SOURCE)
  # Apart from the other stand-ins, so that a program which only wants NVML finds no CUDA.
  set_target_properties(${target} PROPERTIES BUILD_RPATH_USE_ORIGIN ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/standins/cuda)
  without_sanitizers(${target})
endforeach()
