"""The cost of a steady sample among 5,000 real processes, beside one full sweep of their descriptors."""

import contextlib
import importlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.gpus import make_node
from bench.processes import BUILD, RIGWATCH, free_port, running
from bench.report import Report
from bench.scraper import Scraper

PROCESSES = 5000
HOLDERS = 50
DESCRIPTORS = 16
SCRAPES_PER_ROUND = 5
AMD = "0000:3b:00.0"
# There is no DRM device to open, so a holder opens a file of that name in a mount namespace of its own. The
# kernel's text for each such descriptor is then covered with a client's.
HOLDER = "mount -t tmpfs none /dev && mkdir /dev/dri && exec 3>/dev/dri/renderD128 && echo && exec sleep 3600"
CLIENT = f"drm-pdev:\t{AMD}\ndrm-client-id:\t{{}}\ndrm-memory-vram:\t9 KiB\ndrm-engine-gfx:\t5 ns\n"
COVER = 'for pid in $PIDS; do mount --bind "$0/$pid" "/proc/$pid/fdinfo" || exit; done; exec "$@"'


@contextlib.contextmanager
def crowd(size: int, holders: int) -> Iterator[list[int]]:
    """Sleeping processes with DESCRIPTORS each. Gives the pids of those that hold the GPU."""
    with contextlib.ExitStack() as stack:
        extra = [stack.enter_context(Path("/dev/null").open()).fileno() for _ in range(DESCRIPTORS - 3)]
        children = []
        for index in range(size):
            is_holder = index < holders
            child = subprocess.Popen(
                ["unshare", "--mount", "sh", "-c", HOLDER] if is_holder else ["sleep", "3600"],
                stdout=subprocess.PIPE if is_holder else subprocess.DEVNULL,
                pass_fds=extra,
            )
            stack.callback(child.wait)
            stack.callback(child.kill)
            if child.stdout:
                child.stdout.readline()
                child.stdout.close()
            children.append(child.pid)
        yield children[:holders]


@contextlib.contextmanager
def agent_on(machine: str, holders: list[int]) -> Iterator[Scraper]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        node = make_node(root, 1 if "NVIDIA" in machine else 0)
        harness = importlib.import_module("harness.processes")
        (root / "proc").rmdir()
        (root / "proc").symlink_to("/proc")
        for gpu in node.gpus:
            gpu.set(
                compute_processes=[[pid, 1 << 20] for pid in holders],
                process_utilization=[[pid, 1, 0, 0, 0] for pid in holders],
            )
        if "AMD" in machine:
            harness.add_drm_card(root, AMD, "amdgpu", {"gpu_busy_percent": 50})
        if "RAPL" in machine:
            harness.RaplZone(root, "intel-rapl:0", "package-0")
        for pid in holders:
            harness.put(Path(scratch, str(pid), "3"), CLIENT.format(pid))
        port = free_port()
        serve: list[str | Path] = [
            RIGWATCH,
            "serve",
            "--listen",
            f"127.0.0.1:{port}",
            "--root",
            root,
            "--sources",
            "gpu,energy,process",
        ]
        variables = node.environment() | {"PIDS": " ".join(map(str, holders))}
        with running(["unshare", "--mount", "sh", "-c", COVER, scratch, *serve], port, variables) as process:
            scraper = Scraper(process, "/metrics")
            for _ in range(5):
                time.sleep(0.3)
                found = sum(series[0] == "process_gpu_memory_usage_bytes" for series in scraper.series())
            if found != len(holders):
                raise RuntimeError(f"{machine}: the agent found {found} of {len(holders)} processes")
            yield scraper


def sweep_us() -> float:
    said = subprocess.run([BUILD / "bench/fdinfo-sweep", "/proc"], check=True, capture_output=True).stdout
    return float(said.split()[0])


def sample_us(scraper: Scraper) -> float:
    """The whole scrape, with its text; not the child that holds the stand-in library."""
    process = scraper.process
    before_ns = process.cpu_ns()
    for _ in range(SCRAPES_PER_ROUND):
        time.sleep(0.12)
        scraper.scrape()
    return (process.cpu_ns() - before_ns) / SCRAPES_PER_ROUND / 1000


def many_processes(report: Report, rounds: int) -> None:
    report.heading(
        f"{PROCESSES:,} processes with {DESCRIPTORS} descriptors each, of which {HOLDERS} hold a GPU"
    )
    if os.geteuid() != 0:
        report.line("skipped", "it needs root, to cover files in /proc")
        return
    with crowd(PROCESSES, HOLDERS * 4) as pids:
        for machine in ("NVIDIA", "NVIDIA and RAPL", "AMD and RAPL"):
            with agent_on(machine, pids[:HOLDERS]) as scraper:
                results = [(sample_us(scraper), sweep_us()) for _ in range(rounds)]
            report.fraction(
                f"CPU: {machine}", [ours for ours, _ in results], [full for _, full in results], "us", 10
            )
        for machine in ("NVIDIA", "AMD"):
            counts = (0, HOLDERS, HOLDERS * 2, HOLDERS * 4)
            with contextlib.ExitStack() as stack:
                scrapers = [stack.enter_context(agent_on(machine, pids[:count])) for count in counts]
                costs = [[sample_us(scraper) for scraper in scrapers] for _ in range(rounds)]
            medians = [statistics.median(column) for column in zip(*costs, strict=True)]
            report.line(
                f"{machine}, by GPU processes",
                ", ".join(f"{n}: {us:,.0f} us" for n, us in zip(counts, medians, strict=True)),
            )
