"""Retries, refusals, size limits, and receivers that misbehave."""

import email.utils
import itertools
import random
import socketserver
import time

import grpc
import psutil
import pytest
from harness import otlp
from harness.machine import PRESET, wait_until
from harness.receivers import TcpServer
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

PROTOBUF = {"Content-Type": "application/x-protobuf"}
PARTIAL = ExportMetricsServiceResponse(
    partial_success={"rejected_data_points": 7, "error_message": "too old"}
).SerializeToString()


def field(number, contents):
    return bytes([number << 3 | 2, len(contents)]) + contents


def retry_info(seconds):
    """The trailer that holds a google.rpc.Status with a RetryInfo."""
    detail = field(1, b"type.googleapis.com/google.rpc.RetryInfo") + field(2, field(1, bytes([8, seconds])))
    return [("grpc-status-details-bin", field(3, detail))]


def dropped(agent, reason):
    return otlp.counted(agent, "dropped_total", rigwatch_reason=reason)


@pytest.mark.parametrize(
    ("protocol", "answer", "is_retried"),
    [
        ("http/protobuf", (503, {}, b""), True),
        ("http/protobuf", (500, {}, b""), False),
        ("http/json", (429, {}, b""), True),
        ("http/json", (400, {}, b""), False),
        ("grpc", (grpc.StatusCode.UNAVAILABLE, "", []), True),
        ("grpc", (grpc.StatusCode.INVALID_ARGUMENT, "", []), False),
        ("grpc", (grpc.StatusCode.RESOURCE_EXHAUSTED, "", retry_info(0)), True),
        ("grpc", (grpc.StatusCode.RESOURCE_EXHAUSTED, "", []), False),
    ],
)
def test_only_what_the_specification_allows_is_sent_again(receive, push, protocol, answer, is_retried):
    receiver = receive(protocol)
    receiver.script = [answer]
    agent = push(receiver.variables)
    first, second, *rest = [received.request for received in receiver.wait_for(5)]
    assert (first == second) == is_retried
    assert dropped(agent, "rejected") == (0 if is_retried else len(otlp.points(first)))
    assert all(a < b for a, b in itertools.pairwise(map(otlp.time_of, [second, *rest])))


@pytest.mark.parametrize("form", ["seconds", "date", "RetryInfo"])
def test_a_requested_wait_is_obeyed(receive, push, form):
    receiver = receive("grpc" if form == "RetryInfo" else "http/protobuf")

    def ask_to_wait(received):
        receiver.answer = lambda received: None
        if form == "RetryInfo":
            return grpc.StatusCode.UNAVAILABLE, "", retry_info(2)
        return (
            429,
            {
                "Retry-After": "2"
                if form == "seconds"
                else email.utils.formatdate(received.at + 3, usegmt=True)
            },
            b"",
        )

    receiver.answer = ask_to_wait
    push(receiver.variables)
    first, second = receiver.wait_for(2)[:2]
    assert second.at - first.at >= 2


@pytest.mark.parametrize(
    ("protocol", "answer"),
    [
        ("http/protobuf", (200, PROTOBUF, PARTIAL)),
        (
            "http/json",
            (
                200,
                {"Content-Type": "application/json"},
                b'{"partialSuccess":{"rejectedDataPoints":"7","errorMessage":"too old"}}',
            ),
        ),
        ("grpc", PARTIAL),
    ],
    ids=otlp.PROTOCOLS,
)
def test_partial_success_is_counted_and_final(receive, push, protocol, answer):
    receiver = receive(protocol)
    receiver.script = [answer]
    agent = push({**receiver.variables, "OTEL_METRIC_EXPORT_INTERVAL": "60000"})
    wait_until(lambda: dropped(agent, "rejected") == 7, "the count")
    (request,) = receiver.requests()
    assert otlp.counted(agent, "accepted_total") == len(otlp.points(request)) - 7
    assert otlp.counted(agent, "waiting") == 0
    assert "it rejects a part: too old" in agent.log()


def test_a_compressed_grpc_reply_is_understood(receive, push):
    receiver = receive("grpc")
    receiver.compression = grpc.Compression.Gzip
    partial = {"rejected_data_points": 7, "error_message": "x" * 5000}
    receiver.script = [ExportMetricsServiceResponse(partial_success=partial).SerializeToString()]
    agent = push({**receiver.variables, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"})
    wait_until(lambda: dropped(agent, "rejected") == 7, "the count")


def test_success_from_something_that_is_no_receiver_is_not_counted_as_accepted(receive, push):
    receiver = receive()
    receiver.answer = lambda received: (200, {"Content-Type": "text/html"}, b"<h1>Welcome</h1>")
    agent = push(receiver.variables)
    receiver.wait_for(3)
    assert otlp.counted(agent, "accepted_total") == 0
    assert agent.log().count("not as an OTLP receiver does") == 1


@pytest.mark.parametrize("protocol", otlp.PROTOCOLS)
@pytest.mark.parametrize("is_limit_known", [True, False], ids=["configured", "learned"])
def test_a_request_past_the_limit_is_split_and_nothing_is_lost(
    receive, push, tree, tmp_path, protocol, is_limit_known
):
    limit = 3 << 10
    receiver = receive(protocol, **({"limit_bytes": limit} if protocol == "grpc" else {}))
    receiver.answer = lambda received: (413, {}, b"") if received.size > limit else None
    variables = {**receiver.variables, "OTEL_METRIC_EXPORT_INTERVAL": "60000"}
    variables |= {"RIGWATCH_OTLP_MAX_REQUEST_KIB": "3"} if is_limit_known else {}
    agent = push(variables, "--root", tree, "--otlp-files", tmp_path)
    receiver.wait_for(2)
    wait_until(lambda: otlp.counted(agent, "waiting") == 0, "delivery")

    taken = [received.request for received in receiver.of("metrics") if received.size <= limit]
    written = otlp.from_json_lines(tmp_path / "metrics.jsonl")
    assert len(written) == 1, "a file's line was split for a receiver's limit"
    assert otlp.points(*taken) == otlp.points(*written)
    assert all(
        request.resource_metrics[0].resource == written[0].resource_metrics[0].resource for request in taken
    )
    assert otlp.counted(agent, "dropped_total") == 0
    assert (otlp.counted(agent, "requests_total", rigwatch_otlp_result="too_large") == 0) == is_limit_known


def test_a_full_queue_drops_the_oldest_and_counts_them(receive, push, dead_port):
    agent = push({"OTEL_EXPORTER_OTLP_ENDPOINT": dead_port.url, "RIGWATCH_OTLP_QUEUE_KIB": "64"})
    started_ns = time.time_ns()
    wait_until(lambda: dropped(agent, "queue_full") > 500, "drops")
    assert otlp.counted(agent, "waiting") < 1000
    assert agent.log().count("the queue is full") == 1
    assert agent.log().count("OTLP metrics to ") == 1

    dead_port.release()
    receiver = receive(port=dead_port.port)
    wait_until(lambda: "delivering again" in agent.log(), "recovery")
    assert otlp.time_of(receiver.wait_for(1)[0].request) > started_ns + 0.3e9, "the oldest was kept"


def test_a_request_that_is_never_taken_does_not_block_the_others_for_ever(receive, push):
    receiver = receive()
    receiver.answer = lambda received: (503, {}, b"") if received.request == receiver.requests()[0] else None
    agent = push({**receiver.variables, "RIGWATCH_OTLP_QUEUE_KIB": "64"})
    wait_until(lambda: otlp.counted(agent, "accepted_total"), "a later request")


def keep_silent(connection):
    while connection.recv(65536):
        pass


def never_read(connection):
    time.sleep(10)


def hang_up(connection):
    pass


def talk_nonsense(connection):
    connection.sendall(random.Random(1).randbytes(10_000))


def drip(connection):
    for byte in b"HTTP/1.1 200 OK\r\n" + b"X: y\r\n" * 30:
        connection.sendall(bytes([byte]))
        time.sleep(0.05)


def repeat(opening, chunk):
    def behave(connection):
        connection.sendall(opening)
        for _ in range((64 << 20) // len(chunk)):
            connection.sendall(chunk)

    return behave


HTTP2_SETTINGS = b"\0\0\0\4\0\0\0\0\0"
MISBEHAVIOURS = {
    "silent": keep_silent,
    "never reads": never_read,
    "hangs up": hang_up,
    "nonsense": talk_nonsense,
    "drips": drip,
    "endless body": repeat(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65536),
    "endless headers": repeat(b"HTTP/1.1 200 OK\r\n", b"X: y\r\n" * 10_000),
    "endless pings": repeat(HTTP2_SETTINGS, (b"\0\0\x08\6\0\0\0\0\0" + b"12345678") * 4000),
}


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("misbehaviour", MISBEHAVIOURS)
def test_a_bad_receiver_holds_up_no_scrape_and_no_exit(push, protocol, misbehaviour):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            MISBEHAVIOURS[misbehaviour](self.request)

    server = TcpServer(Handler)
    try:
        agent = push(
            {
                "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.port}",
                "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
                "OTEL_EXPORTER_OTLP_METRICS_TIMEOUT": "300",
                # The agent must exit while this call is still under way.
                "OTEL_EXPORTER_OTLP_LOGS_TIMEOUT": "30000",
                "OTEL_BLRP_SCHEDULE_DELAY": "0",
                "RIGWATCH_OTLP_QUEUE_KIB": "64",
            }
        )
        wait_until(lambda: otlp.counted(agent, "requests_total") >= 1, "an attempt to end")
        early_bytes = psutil.Process(agent.pid).memory_info().rss
        wait_until(lambda: otlp.counted(agent, "requests_total") >= 3, "more attempts")
        assert otlp.counted(agent, "accepted_total") == 0
        if misbehaviour == "silent":
            assert otlp.counted(agent, "requests_total", "logs") == 0, (
                "the scrapes came after the call, not during it"
            )
        if PRESET == "release":  # sanitizers keep freed memory
            assert psutil.Process(agent.pid).memory_info().rss < early_bytes + (12 << 20)
        agent.stop()
    finally:
        server.close()
