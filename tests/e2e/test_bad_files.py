"""Kernel files that are missing, empty, cut off or odd, and names of any bytes."""

import os
import random

import pytest
from harness.agent import NODE_ROUTE, dump, output, strict_json
from harness.machine import write_tree
from harness.series import Series

# Each file's source, and how its series start.
FILES = {
    "proc/stat": ("cpu", ("system_cpu_time", "system_cpu_logical")),
    "proc/meminfo": ("memory", ("system_memory",)),
    "proc/loadavg": ("load", ("system_cpu_load",)),
    "proc/diskstats": ("disk", ("system_disk",)),
    "proc/net/dev": ("network", ("system_network",)),
}


def replace_with(make):
    def damage(path):
        path.unlink()
        make(path)

    return damage


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut off": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 5]),
    "noise": lambda path: path.write_bytes(random.Random(1).randbytes(3000)),
    "folder": replace_with(os.mkdir),
    "pipe": replace_with(os.mkfifo),
    "endless": replace_with(lambda path: path.symlink_to("/dev/zero")),
}


def readings(series):
    return {key: value for key, value in series.items() if key[0].startswith("system_")}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", FILES)
def test_a_bad_file_costs_only_its_own_readings_and_is_named(tree, file, damage):
    source, prefixes = FILES[file]
    whole = readings(dump("--root", tree))
    DAMAGE[damage](tree / file)
    series = dump("--root", tree)

    state, reason = series.source(source)
    assert state in ("absent", "failed")
    assert f"{tree}/{file}: " in reason
    assert readings(series).items() < whole.items(), "a reading was invented, or none was lost"
    assert all(name.startswith(prefixes) for name, _ in whole.keys() - series.keys())


def test_a_change_of_state_is_logged_once(serve, tree):
    agent = serve("--root", tree)
    loadavg = tree / "proc/loadavg"
    for contents in ("1 1 1\n", "x\n", "x\n", "y\n", "1 1 1\n", "1 1 1\n"):
        loadavg.write_text(contents)
        assert ("node_load1" in agent.scrape(NODE_ROUTE).names()) == contents.startswith("1")
    lines = [line.split(" ", 1)[1] for line in agent.log().splitlines()]
    assert lines == [
        f"warn source load is failed: {loadavg}: line 1 lacks a load average",
        "info source load is ok",
    ]


def test_names_of_any_bytes_stay_valid_and_distinct(tree):
    names = [
        b"a\xff",
        b"a\xfe",
        "a\ufffdff".encode(),
        b'q"\\',
        "é\u2028".encode(),
        b"\x1b[2J",
        b"{a=b}",
        b"\xc3",
    ]
    listed = [*names, names[0]]
    write_tree(
        tree,
        {
            "proc/net/dev": b"".join(name + b":" + b" 1" * 16 + b"\n" for name in listed),
            "proc/diskstats": b"".join(b"8 0 " + name + b" 1" * 11 + b"\n" for name in listed),
            "proc/mounts": b"".join(name + b" /new\\012line" + name + b" ext4 rw 0 0\n" for name in listed),
            "proc/meminfo": b"MemTotal: 9 kB\nMemFree: 1 kB\n"
            + b"".join(name + b": 1 kB\n" for name in listed),
        },
    )
    for style, is_open_metrics in (("prometheus", False), ("openmetrics", True)):
        node = Series(output("dump", "--root", tree, "--names", "node", "--format", style), is_open_metrics)
        for metric in (
            "node_network_receive_bytes_total",
            "node_disk_io_now",
            "node_filesystem_device_error",
        ):
            assert len(node.label_values(metric, "device")) == len(names)
        assert '/new\nlineq"\\' in node.label_values("node_filesystem_device_error", "mountpoint")
    assert len(dump("--root", tree).label_values("system_disk_io_bytes_total", "system_device")) == len(names)
    snapshot = strict_json(output("dump", "--root", tree, "--format", "json"))
    assert len({interface["name"] for interface in snapshot["readings"]["network"]}) == len(names)


def test_interfaces_past_the_limit_are_counted(tree):
    write_tree(tree, {"proc/net/dev": "".join(f"veth{i}:{' 1' * 16}\n" for i in range(4100))})
    series = dump("--root", tree)
    assert len(series.label_values("system_network_io_bytes_total", "network_interface_name")) == 4096
    assert series.one("rigwatch_source_dropped", rigwatch_source="network") == 4
    assert series.source("network") == ("failed", "4 interfaces past the limit of 4096 are left out")
