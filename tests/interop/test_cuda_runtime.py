"""Programs built by NVIDIA's nvcc against its libcudart. With no driver their calls fail, but are seen."""

import importlib.metadata
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.cuda import SAXPY, TRACING, await_launches, await_probes, by_kernel
from harness.machine import program

pytestmark = pytest.mark.usefixtures("sole_tracer")

# Launches, and for each the threads in its grid, the threads in a block, and the shared bytes.
KERNELS = {
    SAXPY: (3, 30 * 224, 224, 4097),
    "void nn::scale<double>(double*)": (5, 320, 32, 0),
    "configured(int*)": (7, 24 * 96, 96, 512),
    "plain": (1, 128, 64, 8),
}


def build(folder, *options):
    toolkit = Path(importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13"))
    # The wheel lacks the name that the linker looks for.
    (folder / "libcudart.so").symlink_to(shutil.copy(toolkit / "lib/libcudart.so.13", folder))
    libraries = [f"-L{folder}", f"-L{toolkit}/lib", f"-Xlinker=-rpath={folder}"]
    source = Path(__file__).with_name("kernels.cu")
    subprocess.run([toolkit / "bin/nvcc", *options, *libraries, source, "-o", folder / "kernels"], check=True)
    return folder / "kernels"


@pytest.fixture
def run(serve, spawn):
    def run(built, probed):
        agent = serve("--sources", "cuda", environment=TRACING)
        # No device, even on a machine that has one.
        workload = spawn(
            built,
            environment={"CUDA_VISIBLE_DEVICES": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        await_probes(agent, probed)
        print(file=workload.stdin, flush=True)
        assert workload.stdout.readline() == "done\n"
        return await_launches(agent, workload.pid, 16), workload.pid

    return run


@pytest.mark.parametrize("options", [["-O0"], ["-O3"], ["-O3", "--default-stream=per-thread"]], ids=" ".join)
@pytest.mark.parametrize("cudart", ["shared", "static"])
def test_counts_sizes_and_names_are_exact(run, tmp_path, cudart, options):
    built = build(tmp_path, f"--cudart={cudart}", *options)
    series, pid = run(built, built if cudart == "static" else tmp_path / "libcudart.so.13")
    assert by_kernel(series, pid) == {name: figures[0] for name, figures in KERNELS.items()}
    for place, metric in enumerate(["grid_size", "block_size", "shared_memory_bytes"], start=1):
        assert by_kernel(series, pid, f"gpu_kernel_{metric}_sum") == {
            name: figures[0] * figures[place] for name, figures in KERNELS.items()
        }
    assert series.one("gpu_graph_launch_calls_total", process_pid=str(pid)) == 1
    assert (
        series.one("gpu_memory_copies_bytes_sum", process_pid=str(pid), cuda_memcpy_kind="DeviceToHost")
        == 1024
    )


def test_a_stripped_program_is_counted_without_names(run, tmp_path):
    built = build(tmp_path, "--cudart=shared", "-O3")
    subprocess.run([program("strip"), built], check=True)
    assert by_kernel(*run(built, tmp_path / "libcudart.so.13")) == {"unknown": 16}
