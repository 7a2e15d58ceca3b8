add_executable(scrape-floor scrape_floor.cpp)
add_executable(fdinfo-sweep fdinfo_sweep.cpp)
set_target_properties(scrape-floor fdinfo-sweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(scrape-floor PRIVATE rigwatch_base)
