find_package(Threads REQUIRED)

add_executable(cuda-load cuda_load.cpp)
target_link_libraries(cuda-load PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(cuda-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
if(NOT RIGWATCH_SANITIZE)
  target_link_options(cuda-load PRIVATE -static-libstdc++ -static-libgcc)
endif()
