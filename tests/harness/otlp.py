"""Reads OTLP with OpenTelemetry's own generated classes."""

import json
import struct
import zlib
from typing import NamedTuple

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

REQUEST_TYPES = {"metrics": ExportMetricsServiceRequest, "logs": ExportLogsServiceRequest}
PROTOCOLS = ["http/protobuf", "http/json", "grpc"]


class Point(NamedTuple):
    name: str
    attributes: dict
    value: float
    start_ns: int
    time_ns: int


def from_json(signal, text):
    """Unknown keys are errors."""
    return json_format.ParseDict(json.loads(text), REQUEST_TYPES[signal]())


def from_json_lines(path):
    """The requests in a file that may still be being written."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [from_json("metrics" if "resourceMetrics" in line[:20] else "logs", line) for line in lines]


def attributes(owner):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in owner.attributes}


def metrics(request):
    return [
        metric
        for group in request.resource_metrics
        for scope in group.scope_metrics
        for metric in scope.metrics
    ]


def points(*requests):
    return [
        Point(
            metric.name,
            attributes(point),
            getattr(point, point.WhichOneof("value")),
            point.start_time_unix_nano,
            point.time_unix_nano,
        )
        for request in requests
        for metric in metrics(request)
        for point in getattr(metric, metric.WhichOneof("data")).data_points
    ]


def records(*requests):
    return [
        record
        for request in requests
        for group in request.resource_logs
        for scope in group.scope_logs
        for record in scope.log_records
    ]


def time_of(request):
    """The one time that all of a request's points have."""
    (time_ns,) = {point.time_ns for point in points(request)}
    return time_ns


def counted(agent, name, signal="metrics", **labels):
    """One of the agent's own rigwatch.otlp.* figures."""
    return agent.scrape().total(f"rigwatch_otlp_{name}", rigwatch_otlp_signal=signal, **labels)


def spooled(folder):
    """The whole metrics records in a spool, read by its documented format."""
    requests = []
    for path in sorted(folder.glob("metrics-*.v1")):
        data = path.read_bytes()
        if data[:16] == b"RWSP" + struct.pack("<III", 1, max(len(data) - 16, 0), zlib.crc32(data[16:])):
            requests.append(ExportMetricsServiceRequest.FromString(data[16:]))
    return requests
