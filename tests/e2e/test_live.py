"""This machine under a known load, against psutil."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from harness.agent import NODE_ROUTE

MIB = 1 << 20


def between(before, value, after, slack=0.0):
    return min(before, after) - slack <= value <= max(before, after) + slack


def test_a_spinning_core_is_busy(serve, spawn):
    core = max(os.sched_getaffinity(0))
    spinner = spawn(
        "taskset", "-c", str(core), "sh", "-c", "echo; while :; do :; done", stdout=subprocess.PIPE
    )
    spinner.stdout.readline()
    agent = serve()
    agent.scrape()
    psutil.cpu_percent(percpu=True)
    time.sleep(2)
    before, series, after = psutil.cpu_times(percpu=True), agent.scrape(), psutil.cpu_times(percpu=True)
    percents = psutil.cpu_percent(percpu=True)

    assert series.one("system_cpu_logical_count") == psutil.cpu_count()
    assert series.one("system_cpu_utilization_ratio", cpu_logical_number=str(core)) > 0.95
    for index, (labels, ratio) in enumerate(series.select("system_cpu_utilization_ratio")):
        assert ratio == pytest.approx(percents[index] / 100, abs=0.1)
        for mode in ("user", "system", "idle"):
            seconds = series.one("system_cpu_time_seconds_total", **labels, cpu_mode=mode)
            assert between(getattr(before[index], mode), seconds, getattr(after[index], mode), slack=0.1)


def test_memory_that_a_process_holds_is_used(serve, spawn):
    agent = serve()
    hog = "import time; held = b'x' * (512 << 20); print(flush=True); time.sleep(60)"
    spawn(sys.executable, "-c", hog, stdout=subprocess.PIPE).stdout.readline()
    agent.scrape()
    before, series, after = psutil.virtual_memory(), agent.scrape(), psutil.virtual_memory()

    assert series.one("system_memory_limit_bytes") == before.total
    assert series.one("system_memory_usage_bytes", system_memory_state="used") > 512 * MIB
    for state in ("used", "free", "cached", "buffers"):
        size = series.one("system_memory_usage_bytes", system_memory_state=state)
        assert between(getattr(before, state), size, getattr(after, state), slack=32 * MIB)
    assert between(
        before.percent, series.one("system_memory_utilization_ratio") * 100, after.percent, slack=1
    )


def test_the_meters_agree(serve):
    agent = serve()
    load_before, meters, load_after = os.getloadavg()[0], agent.json("/v1/resource"), os.getloadavg()[0]
    assert between(load_before, meters["load_1m"], load_after, slack=0.011)
    assert meters["logical_cores"] == psutil.cpu_count()
    assert meters["memory_percent"] == pytest.approx(psutil.virtual_memory().percent, abs=3)


def test_disks_and_filesystems_after_a_write(serve, tmp_path):
    agent = serve()
    with open(tmp_path / "written", "wb") as file:
        file.write(os.urandom(16 * MIB))
        os.fsync(file.fileno())
    disks_before, root_before = psutil.disk_io_counters(perdisk=True), psutil.disk_usage("/")
    series = agent.scrape()
    disks_after, root_after = psutil.disk_io_counters(perdisk=True), psutil.disk_usage("/")

    written = series.select("system_disk_io_bytes_total", disk_io_direction="write")
    assert written
    for labels, size in written:
        before, after = disks_before[labels["system_device"]], disks_after[labels["system_device"]]
        assert between(before.write_bytes, size, after.write_bytes)
        assert between(
            before.write_count, series.one("system_disk_operations_total", **labels), after.write_count
        )
    if not series.select("system_filesystem_utilization_ratio", system_filesystem_mountpoint="/"):
        pytest.skip("the root filesystem is of a type that is left out, such as overlay")
    for state in ("used", "free"):
        size = series.one(
            "system_filesystem_usage_bytes", system_filesystem_mountpoint="/", system_filesystem_state=state
        )
        assert between(getattr(root_before, state), size, getattr(root_after, state), slack=32 * MIB)
    percent = series.one("system_filesystem_utilization_ratio", system_filesystem_mountpoint="/") * 100
    assert between(root_before.percent, percent, root_after.percent, slack=0.2)


def test_traffic_is_counted(serve):
    agent = serve()
    first = agent.scrape(NODE_ROUTE).one("node_network_receive_bytes_total", device="lo")
    moved = sum(len(agent.get(NODE_ROUTE).body) for _ in range(50))
    before, series, after = (
        psutil.net_io_counters(pernic=True),
        agent.scrape(NODE_ROUTE),
        psutil.net_io_counters(pernic=True),
    )
    assert series.one("node_network_receive_bytes_total", device="lo") >= first + moved
    for name in before.keys() & after.keys():
        sent = series.one("node_network_transmit_bytes_total", device=name)
        assert between(before[name].bytes_sent, sent, after[name].bytes_sent)


def test_the_agent_reports_itself(serve):
    agent = serve("--sources", "self")
    process = psutil.Process(agent.pid)
    for _ in range(200):
        series = agent.scrape()
    assert series.one("process_thread_count") == process.num_threads()
    # The scrape's own connection, and the one before it, may be open on either side of the comparison.
    assert series.one("process_unix_file_descriptor_count") == pytest.approx(process.num_fds(), abs=2)
    assert series.one("process_memory_usage_bytes") == pytest.approx(process.memory_info().rss, rel=0.1)
    assert series.one("process_memory_virtual_bytes") == pytest.approx(process.memory_info().vms, rel=0.1)
    assert series.total("process_cpu_time_seconds_total") == pytest.approx(
        sum(process.cpu_times()[:2]), abs=0.05
    )
    assert 0 < series.one("process_cpu_utilization_ratio") <= 1
