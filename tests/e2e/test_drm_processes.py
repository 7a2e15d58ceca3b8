"""Who is on each AMD and Intel GPU, through fdinfo and KFD in a tree."""

import os
import tarfile
import time

import pytest
from harness.agent import dump
from harness.machine import SHARED_DATA, wait_until
from harness.nvidia import MIB, write
from harness.processes import (
    BUSY,
    MEMORY,
    TreeProcess,
    add_drm_card,
    by_pid,
    job_cgroup,
)

AMD = "0000:3b:00.0"


def amd_client(client, vram_kib, gfx_ns=0):
    return (
        f"pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t{AMD}\ndrm-client-id:\t{client}\n"
        f"drm-memory-vram:\t{vram_kib} KiB\ndrm-resident-vram:\t{vram_kib} KiB\ndrm-memory-gtt:\t64 KiB\n"
        f"drm-engine-gfx:\t{gfx_ns} ns\n"
    )


@pytest.fixture
def radeon(tmp_path):
    files = {"gpu_busy_percent": 0, "mem_info_vram_total": 1024 * MIB, "mem_info_vram_used": MIB}
    return add_drm_card(tmp_path, AMD, "amdgpu", files)


def test_a_drm_client_counts_once_for_the_process_that_opened_it(tmp_path, radeon, serve):
    parent, child = TreeProcess(tmp_path, 700, cgroup=job_cgroup(9)), TreeProcess(tmp_path, 701, parent=700)
    for process, number in ((parent, 3), (parent, 4), (child, 3)):
        process.open(number, "/dev/dri/renderD128", amd_client(1, 1024))
    parent.open(5, "/dev/dri/renderD128", amd_client(2, 2048))
    parent.open(6, "/var/log/x", amd_client(3, 4096))
    agent = serve("--root", tmp_path)
    series = agent.scrape()
    assert by_pid(series) == {"700": 3 * MIB}
    assert series.one("hw_gpu_allocated_ratio") == 1
    assert BUSY not in series.names(), "one look cannot give a rate"
    assert agent.scrape("/exporters/amd/metrics").one("gpu_used_vram", job_id="9", job_user="1000") == 1

    time.sleep(0.15)
    parent.open(5, "/dev/dri/renderD128", amd_client(2, 2048, gfx_ns=10**12))
    assert agent.scrape().one(BUSY, hw_gpu_task="general") == 1


def test_utilization_by_cycles_is_divided_by_capacity(tmp_path, serve):
    add_drm_card(
        tmp_path, AMD, "xe", {"hwmon/hwmon1": {"name": "xe", "temp2_input": 40_000, "temp2_label": "pkg"}}
    )
    process = TreeProcess(tmp_path, 700)

    def count(cycles):
        engines = "".join(
            f"drm-cycles-{name}:\t{cycles * share // 10}\ndrm-total-cycles-{name}:\t{cycles + 7}\n"
            for name, share in (("rcs", 1), ("ccs", 12), ("vcs", 5))
        )
        head = f"drm-driver:\txe\ndrm-pdev:\t{AMD}\ndrm-client-id:\t1\ndrm-resident-vram0:\t2 MiB\n"
        process.open(3, "/dev/dri/renderD128", f"{head}{engines}drm-engine-capacity-ccs:\t4\n")

    count(1000)
    agent = serve("--root", tmp_path)
    assert agent.scrape().one(MEMORY, hw_vendor="intel") == 2 * MIB
    time.sleep(0.15)
    count(5000)
    assert {has["hw_gpu_task"]: value for has, value in agent.scrape().select(BUSY)} == {
        "general": 0.3,
        "encoder": 0.5,
    }


def test_a_process_that_opens_the_gpu_late_is_found_and_one_that_closes_it_is_dropped(
    tmp_path, radeon, serve
):
    processes = [TreeProcess(tmp_path, 700 + i) for i in range(300)]
    agent = serve("--root", tmp_path)
    wait_until(lambda: agent.scrape().source("process") == ("ok", ""), "the first sweep")
    processes[-1].open(3, "/dev/dri/renderD128", amd_client(1, 1024))
    wait_until(lambda: agent.scrape().select(MEMORY), "its turn")
    processes[-1].open(3, "/dev/dri/renderD128", "pos:\t0\n")
    assert MEMORY not in agent.scrape().names()


def test_the_kernels_own_examples_of_fdinfo(tmp_path):
    if not (SHARED_DATA / "gpu.tar.gz").exists():
        pytest.skip(f"there is no {SHARED_DATA}/gpu.tar.gz")
    for address in ("0000:08:00.0", "0000:00:02.0", "0000:03:00.0"):
        add_drm_card(tmp_path, address, "amdgpu", {"gpu_busy_percent": 0})
    with tarfile.open(SHARED_DATA / "gpu.tar.gz") as archive:
        for pid, name in enumerate(("amdgpu-legacy-keys", "i915", "xe", "amdxdna-npu"), 700):
            (member,) = (path for path in archive.getnames() if path.endswith(f"fdinfo/{name}.txt"))
            TreeProcess(tmp_path, pid).open(3, "/dev/dri/card0", archive.extractfile(member).read())
    series = dump("--root", tmp_path)
    assert by_pid(series) == {"700": 2068 << 10, "702": 23_992 << 10}
    assert by_pid(series, "process_uptime_seconds").keys() == {"700", "701", "702"}


def test_the_fdinfo_of_a_sleeping_gpu_is_not_read(tmp_path, radeon):
    write(radeon / "power", {"control": "auto", "runtime_status": "suspended"})
    add_drm_card(tmp_path, "0000:4c:00.0", "amdgpu", {"gpu_busy_percent": 50})
    TreeProcess(tmp_path, 700).open(3, "/dev/dri/renderD128", amd_client(1, 1024))
    assert MEMORY not in dump("--root", tmp_path).names()
    write(radeon / "power", {"control": "on", "runtime_status": "active"})
    assert dump("--root", tmp_path).one(MEMORY) == MIB


def test_rocm_processes_have_their_memory_from_kfd_and_no_false_idleness(tmp_path, radeon):
    TreeProcess(tmp_path, 700).open(3, "/dev/dri/renderD128", amd_client(1, 1024))
    TreeProcess(tmp_path, 701)
    partitions = {
        str(node): {"gpu_id": 500 + node, "properties": [["domain", 0], ["location_id", 0x3B00 + node - 1]]}
        for node in (1, 2)
    }
    processes = {
        700: {"vram_501": 8 * MIB, "vram_502": 0},
        701: {"vram_501": MIB, "vram_502": MIB},
        702: {"vram_501": 0},
    }
    write(
        tmp_path / "sys/class/kfd/kfd",
        {
            "topology/nodes": {"0": {"gpu_id": 0}, **partitions},
            "proc": {str(k): v for k, v in processes.items()},
        },
    )
    series = dump("--root", tmp_path)
    assert by_pid(series) == {"700": 8 * MIB, "701": 2 * MIB}
    assert not series.select(BUSY)


def test_without_permission_the_missed_processes_are_one_count(tmp_path, radeon):
    for pid in (700, 701, 702):
        process = TreeProcess(tmp_path, pid)
        process.open(3, "/dev/dri/renderD128", amd_client(pid, 1024))
        (process.folder / "fd").chmod(0o755 if pid == 700 else 0)
    powerless = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    series = dump("--root", tmp_path, prefix=powerless)
    assert by_pid(series) == {"700": MIB}
    assert series.one("rigwatch_process_unreadable") == 2
    state, reason = series.source("process")
    assert state == "denied"
    assert "CAP_SYS_PTRACE" in reason
