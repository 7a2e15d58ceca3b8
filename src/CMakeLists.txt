rigwatch_library(base LINKS Threads::Threads ${CMAKE_DL_LIBS})
rigwatch_library(model USES base)
rigwatch_library(net USES base LINKS Boost::headers ${NGHTTP2_LIBRARY} ${CMAKE_DL_LIBS})
rigwatch_library(wire USES base LINKS ${DEFLATE_LIBRARY} Boost::json)
rigwatch_library(sources USES model net LINKS Boost::json)
rigwatch_library(metrics USES model wire)
rigwatch_library(sampler USES sources)
rigwatch_library(push USES wire net)
rigwatch_library(heads USES metrics sampler push LINKS Boost::json)
rigwatch_library(apps USES heads)
add_subdirectory(sim)
add_subdirectory(sim/standins/amdsmi)
add_subdirectory(sim/standins/level_zero)

set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS RIGWATCH_VERSION="${PROJECT_VERSION}")

# Settings are read once, and their code then only takes up memory.
target_compile_options(rigwatch_apps PRIVATE $<$<CONFIG:Release>:-Os>)

add_executable(rigwatch apps/rigwatch/main.cpp)
target_link_libraries(rigwatch PRIVATE rigwatch_apps)
if(NOT RIGWATCH_SANITIZE)
  target_link_options(rigwatch PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,pack-relative-relocs)
  # Unused parts of libstdc++ name libm, which would cost 300 KiB of resident memory as a shared object.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -l:libstdc++.a -l:libm.a")
endif()
