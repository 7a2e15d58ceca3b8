"""The node vocabulary beside the real node_exporter, on this machine, under load."""

import re
import subprocess

import pytest
from harness.agent import NODE_ROUTE
from harness.machine import free_port, is_listening, program, wait_until, write_tree
from harness.prometheus import fetch
from harness.series import Series

COLLECTORS = "cpu cpufreq meminfo loadavg pressure diskstats filesystem netdev netclass netstat sockstat"
COLLECTORS += " hwmon thermal_zone uname stat vmstat filefd timex textfile"

# Each exporter's reports on itself.
OWN = re.compile(r"node_(scrape|exporter)_|promhttp_|process_|go_")
# Series that node_exporter gained after 1.5, or has from its `time` collector.
NEWER = re.compile(
    r"node_(time_seconds|pressure_irq|cpu_scaling_governor|hwmon_freq|netstat_TcpExt_TCP(OFO|RcvQ))"
)
# Levels that the scrapes themselves, or the rest of the machine, move from one moment to the next.
RESTLESS = re.compile(
    r"node_(procs_|disk_io_now|sockstat_|netstat_Tcp_CurrEstab|filefd_alloc|hwmon|thermal|cpu_.*hertz|timex_)"
)


@pytest.fixture
def node_exporter(spawn, tmp_path):
    port = free_port()
    spawn(
        program("prometheus-node-exporter"),
        f"--web.listen-address=127.0.0.1:{port}",
        "--collector.disable-defaults",
        *(f"--collector.{name}" for name in COLLECTORS.split()),
        f"--collector.textfile.directory={tmp_path}",
        "--collector.netclass.ignore-invalid-speed",
        # Debian narrows these two filters; this puts back those of node_exporter's authors.
        "--collector.netdev.device-exclude=^$",
        "--collector.filesystem.mount-points-exclude="
        "^/(dev|proc|run/credentials/.+|sys|var/lib/docker/.+|var/lib/containers/storage/.+)($|/)",
        stderr=subprocess.DEVNULL,
    )
    wait_until(lambda: is_listening(port), "node_exporter")
    return lambda: Series(fetch(f"http://127.0.0.1:{port}/metrics"))


def slack(name, value):
    if RESTLESS.match(name):
        return max(abs(value) * 0.5, 16 * (1 << 20 if name.endswith("_bytes") else 1))
    if re.match(r"node_(memory|filesystem)_.*_bytes", name):
        return 32 << 20
    # iowait dips by a tick or two, and the two programs round doubles differently.
    return (
        0.05
        if name == "node_cpu_seconds_total"
        else 100
        if name.endswith("files_free")
        else abs(value) * 1e-12
    )


def test_the_same_series_with_the_same_types_and_values(node_exporter, serve, spawn, tmp_path):
    write_tree(tmp_path, {"job.prom": '# TYPE job_runs_total counter\njob_runs_total{job_name="a"} 3\n'})
    spawn("sh", "-c", "while :; do :; done")
    agent = serve("--textfile-directory", tmp_path)
    before, ours, after = node_exporter(), agent.scrape(NODE_ROUTE), node_exporter()

    expected = {key for key in before if not OWN.match(key[0])}
    assert len(expected) > 200
    assert {
        key for key in ours if not OWN.match(key[0]) and (key in before or not NEWER.match(key[0]))
    } == expected
    for key in expected:
        name = key[0]
        low, high = sorted((before[key], after[key]))
        assert ours.types[name] == before.types[name], name
        assert low - slack(name, low) <= ours[key] <= high + slack(name, high), key
