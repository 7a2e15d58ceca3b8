"""Agents that trace CUDA, and programs for them to trace."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from harness.machine import BUILD, wait_until

CUDA_STANDINS = BUILD / "lib/standins/cuda"
TRACING = {"OTEL_GPU_EBPF_ENABLED": "true"}
LAUNCHES = "gpu_kernel_launch_calls_total"
SAXPY = "saxpy(float, float*)"


def copy_libraries(folder):
    """A test has inodes of its own, so that it knows when they are probed."""
    folder.mkdir(parents=True)
    for library in (
        CUDA_STANDINS / "libcuda.so.1",
        CUDA_STANDINS / "libcudart.so.13",
        BUILD / "tests/libkernel-stubs.so",
    ):
        shutil.copy(library, folder)
    return folder


def probed_files(agent):
    return agent.scrape().label_values("rigwatch_cuda_probes", "file_path")


def await_probes(agent, *paths):
    wait_until(lambda: probed_files(agent) >= set(map(str, paths)), f"probes in {paths}")


def tracer_of(agent):
    children = [
        pid
        for task in Path(f"/proc/{agent.pid}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]
    return next(
        (int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "rigwatch-cuda\n"), None
    )


def by_kernel(series, pid, metric=LAUNCHES, **labels):
    found = {}
    for has, value in series.select(metric, process_pid=str(pid), **labels):
        found[has.get("cuda_kernel_name")] = found.get(has.get("cuda_kernel_name"), 0) + value
    return found


def await_launches(agent, pid, count):
    """A scrape that shows at least that many. A kernel is shown only once its name has been looked up."""

    def scrape():
        series = agent.scrape()
        return series if sum(by_kernel(series, pid).values()) >= count else None

    return wait_until(scrape, f"{count} launches of process {pid}")


class CudaProgram:
    """Runs cuda_calls.py."""

    def __init__(self, spawn, folder, environment=None, prefix=()):
        script = Path(__file__).with_name("cuda_calls.py")
        self.libraries = [folder / "libcuda.so.1", folder / "libcudart.so.13"]
        self.process = spawn(
            *prefix,
            sys.executable,
            "-I",
            "-S",
            script,
            folder,
            environment=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.own_pid = int(self.process.stdout.readline())
        self.pid = self.process.pid

    def __call__(self, *expressions):
        for expression in expressions:
            print(expression, file=self.process.stdin, flush=True)
            value = json.loads(self.process.stdout.readline())
        return value

    def exit(self):
        self.process.stdin.close()
        assert self.process.wait() == 0

    def has_breakpoint(self):
        first_bytes = (
            "[list(ctypes.string_at(ctypes.cast(f, c_void_p), 4)) for f in (cu.cuInit, cu.cuMemsetD8_v2)]"
        )
        probed, unprobed = self(first_bytes)
        return probed != unprobed
