find_program(BPF_COMPILER NAMES clang-19 clang REQUIRED)
find_path(ASM_DIRECTORY asm/types.h REQUIRED)
string(TOUPPER ${CMAKE_SYSTEM_PROCESSOR} BPF_ARCHITECTURE)

# Compiles a BPF program, in C, into `object`. BTF comes with -g.
# Older kernels give a function and those that it calls 512 bytes of stack between them.
function(compile_bpf source object architecture)
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
    COMMAND ${BPF_COMPILER} -target bpf -mcpu=v3 -mllvm -bpf-stack-size=256 -O2 -g -Wall -Wextra -Werror -DRIGWATCH_${architecture}
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}/src -idirafter ${ASM_DIRECTORY}
            -MD -MF ${object}.d -c ${source} -o ${object}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
