#pragma once

namespace rigwatch::sources::cuda {

// The agent runs itself with this argument.
inline constexpr const char* kTracerArgument = "--cuda-tracer";

// Loads the BPF program, keeps CUDA's libraries probed and answers the agent, until that goes away.
[[noreturn]] void RunTracer();

}  // namespace rigwatch::sources::cuda
