"""What is pushed, and what is written to files."""

import itertools
import platform
import socket
import time

import psutil
import pytest
from harness import otlp
from harness.agent import output
from harness.machine import wait_until, write_tree

SCHEMA = "https://opentelemetry.io/schemas/1.44.0"
BOOT_NS = 1_700_000_000 * 10**9
CUMULATIVE = 2


def point(request, name, **attributes):
    wanted = {key.replace("__", "."): value for key, value in attributes.items()}.items()
    (found,) = [
        point for point in otlp.points(request) if point.name == name and point.attributes.items() >= wanted
    ]
    return found


def resource(*arguments, **variables):
    request = otlp.from_json(
        "metrics", output("dump", "--format", "otlp-json", *arguments, environment=variables)
    )
    return otlp.attributes(request.resource_metrics[0].resource)


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("protocol", otlp.PROTOCOLS)
def test_points_arrive_typed_and_timed(receive, push, tree, protocol, compression):
    receiver = receive(protocol)
    started_ns = time.time_ns()
    push({**receiver.variables, "OTEL_EXPORTER_OTLP_COMPRESSION": compression}, "--root", tree)
    first, second, third = receiver.wait_for(3)[:3]
    request = third.request

    (group,) = request.resource_metrics
    (scope,) = group.scope_metrics
    assert (group.schema_url, scope.schema_url, scope.scope.name) == (SCHEMA, SCHEMA, "rigwatch")
    metrics = {metric.name: metric for metric in scope.metrics}
    counter, level = metrics["system.disk.io"], metrics["system.memory.usage"]
    assert (counter.unit, counter.sum.is_monotonic, counter.sum.aggregation_temporality) == (
        "By",
        True,
        CUMULATIVE,
    )
    assert (level.sum.is_monotonic, level.sum.aggregation_temporality) == (False, CUMULATIVE)
    assert metrics["system.memory.utilization"].WhichOneof("data") == "gauge"

    written = point(request, "system.disk.io", system__device="sda", disk__io__direction="write")
    assert (written.value, type(written.value), written.start_ns) == (800 * 512, int, BOOT_NS)
    assert point(request, "system.cpu.time", cpu__logical_number=1, cpu__mode="user").value == 1.5
    assert point(request, "system.disk.io", system__device="sr0", disk__io__direction="write").value == 0
    assert (
        started_ns
        < point(request, "process.cpu.time", cpu__mode="user").start_ns
        < otlp.time_of(first.request)
    )
    assert second.at * 1e9 - 1e9 < otlp.time_of(request) < third.at * 1e9

    assert third.headers["user-agent"].startswith("rigwatch/")
    assert first.peer == third.peer, "the connection was not reused"
    if protocol != "grpc":
        assert third.headers.get("content-encoding", "none") == compression


def test_a_counter_that_was_reset_starts_anew(receive, push, tree):
    receiver = receive()
    push(receiver.variables, "--root", tree)
    before_ns = otlp.time_of(receiver.wait_for(1)[0].request)
    write_tree(tree, {"next": (tree / "proc/net/dev").read_text().replace("1000 10 ", "100 1 ")})
    (tree / "next").replace(tree / "proc/net/dev")

    def latest(interface):
        return point(
            receiver.requests()[-1],
            "system.network.io",
            network__interface__name=interface,
            network__io__direction="receive",
        )

    wait_until(lambda: latest("eth0").value == 100, "the reset")
    assert before_ns <= latest("eth0").start_ns < latest("eth0").time_ns
    assert latest("veth9").start_ns == BOOT_NS


@pytest.mark.parametrize("protocol", otlp.PROTOCOLS)
def test_events(receive, push, tree, protocol):
    receiver = receive(protocol)
    agent = push({**receiver.variables, "OTEL_BLRP_SCHEDULE_DELAY": "50"}, "--root", tree)
    receiver.wait_for(1)
    (tree / "proc/loadavg").unlink()
    receiver.wait_for(2, "logs")
    agent.stop()

    start, change, stop = otlp.records(*receiver.requests("logs"))
    assert (start.event_name, stop.event_name) == ("rigwatch.agent.start", "rigwatch.agent.stop")
    assert (change.event_name, change.severity_number, change.severity_text) == (
        "rigwatch.source.state_change",
        9,
        "INFO",
    )
    assert otlp.attributes(change) == {
        "rigwatch.source": "load",
        "rigwatch.source.previous_state": "ok",
        "rigwatch.source.state": "absent",
        "rigwatch.source.reason": f"{tree}/proc/loadavg: No such file or directory",
    }
    assert (
        start.time_unix_nano < change.time_unix_nano <= change.observed_time_unix_nano < stop.time_unix_nano
    )
    assert (
        receiver.requests("logs")[0].resource_logs[0].resource
        == receiver.requests()[0].resource_metrics[0].resource
    )


def test_the_resource_is_detected():
    found = resource()
    assert found["host.name"] == found["service.instance.id"] == socket.gethostname()
    assert found["host.arch"] == {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    assert (found["os.type"], found["os.description"]) == (
        "linux",
        platform.freedesktop_os_release()["PRETTY_NAME"],
    )
    assert found["service.name"] == "rigwatch"
    assert "k8s.node.name" not in found


def test_the_resource_of_another_root_is_that_roots(tree):
    write_tree(
        tree, {"etc/hostname": "# a note\ngpu-7\n", "etc/os-release": "NAME='Rocky Linux'\nVERSION_ID=9.4\n"}
    )
    found = resource("--root", tree)
    assert (found["host.name"], found["os.name"], found["os.version"]) == ("gpu-7", "Rocky Linux", "9.4")
    assert not found.keys() & {"host.id", "host.arch"}


def test_the_users_attributes_beat_the_detected():
    given = "host.name=a%2Cb, service.name=loses ,team = ml,os.name="
    found = resource(OTEL_RESOURCE_ATTRIBUTES=given, OTEL_SERVICE_NAME="wins", K8S_NODE_NAME="node-1")
    assert (found["host.name"], found["service.name"], found["team"], found["k8s.node.name"]) == (
        "a,b",
        "wins",
        "ml",
        "node-1",
    )
    assert "os.name" not in found


def test_one_bad_attribute_voids_the_list_with_a_warning(serve):
    agent = serve(environment={"OTEL_RESOURCE_ATTRIBUTES": "team=ml,oops"})
    assert "OTEL_RESOURCE_ATTRIBUTES: item 2 is not key=value" in agent.log()
    assert agent.scrape().select("target_info", service_name="rigwatch")
    assert not agent.scrape().select("target_info", team="ml")


def test_names_of_any_bytes_reach_json_as_text(tree):
    write_tree(tree, {"proc/net/dev": b'q"\\\x01\xff:' + b" 1" * 16 + b"\n"})
    for names in ("otel", "node"):
        request = otlp.from_json(
            "metrics", output("dump", "--format", "otlp-json", "--root", tree, "--names", names)
        )
        assert 'q"\\\x01\ufffdff' in {
            value for point in otlp.points(request) for value in point.attributes.values()
        }


@pytest.mark.parametrize(
    "variables",
    [
        {"OTEL_EXPORTER_OTLP_ENDPOINT": ""},
        {"OTEL_SDK_DISABLED": "TRUE"},
        {"OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"},
    ],
    ids=["no endpoint", "disabled", "no exporters"],
)
def test_nothing_is_sent_or_sampled_unless_asked(receive, push, variables):
    receiver = receive()
    agent = push({**receiver.variables, **variables})
    time.sleep(0.3)
    process = psutil.Process(agent.pid)
    before = process.num_ctx_switches()
    time.sleep(0.5)
    assert process.num_ctx_switches() == before
    assert not any("libssl" in mapping.path for mapping in process.memory_maps())
    agent.stop()
    assert receiver.received == []


def test_files_are_rotated_whole_and_in_order(push, tmp_path):
    folder = tmp_path / "new/otlp"
    agent = push({"RIGWATCH_OTLP_FILE_KIB": "100", "RIGWATCH_OTLP_KEPT_FILES": "2"}, "--otlp-files", folder)
    wait_until(
        lambda: otlp.counted(agent, "requests_total", rigwatch_otlp_result="success") >= 20, "many lines"
    )
    agent.stop()

    names = ["metrics.2.jsonl", "metrics.1.jsonl", "metrics.jsonl"]
    assert sorted(path.name for path in folder.iterdir()) == sorted([*names, "logs.jsonl"])
    assert all((folder / name).stat().st_size <= 100 << 10 for name in names)
    requests = [request for name in names for request in otlp.from_json_lines(folder / name)]
    sent = [
        point(
            request,
            "rigwatch.otlp.requests",
            rigwatch__otlp__signal="metrics",
            rigwatch__otlp__result="success",
        ).value
        for request in requests
    ]
    assert sent[0] > 0, "the oldest file was kept"
    assert all(a < b for a, b in itertools.pairwise(map(otlp.time_of, requests)))
    assert otlp.records(*otlp.from_json_lines(folder / "logs.jsonl"))[-1].event_name == "rigwatch.agent.stop"


def test_a_torn_line_spoils_no_other(push, tmp_path):
    path = write_tree(tmp_path, {"metrics.jsonl": '{"resourceMetrics":[{"reso'}) / "metrics.jsonl"
    push({}, "--otlp-files", tmp_path)
    wait_until(lambda: path.read_text().count("\n") >= 2, "a line")
    assert otlp.points(otlp.from_json("metrics", path.read_text().split("\n")[1]))
