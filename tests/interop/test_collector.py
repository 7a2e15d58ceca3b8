"""The real OpenTelemetry Collector receives the push."""

import json
import subprocess

import pytest
from harness import otlp
from harness.machine import free_port, is_listening, wait_until


class Collector:
    """An OTLP receiver that writes what it gets to a file."""

    def __init__(self, spawn, peers, folder, protocol, port=None, **settings):
        self.port = port or free_port()
        self._output = folder / "collected.jsonl"
        receiver = {
            "grpc" if protocol == "grpc" else "http": {"endpoint": f"127.0.0.1:{self.port}", **settings}
        }
        pipeline = {"receivers": ["otlp"], "exporters": ["file"]}
        configuration = {
            "receivers": {"otlp": {"protocols": receiver}},
            "exporters": {"file": {"path": str(self._output), "flush_interval": "50ms"}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"metrics": pipeline, "logs": pipeline},
            },
        }
        (folder / "collector.yaml").write_text(json.dumps(configuration))
        with (folder / "collector.log").open("w") as log:
            spawn(
                peers / "otelcol", "--config", folder / "collector.yaml", stdout=log, stderr=subprocess.STDOUT
            )
        wait_until(lambda: is_listening(self.port), "the Collector")
        scheme = "https" if "tls" in settings else "http"
        self.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"{scheme}://127.0.0.1:{self.port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }

    def requests(self, signal="metrics"):
        return [
            request
            for request in otlp.from_json_lines(self._output)
            if isinstance(request, otlp.REQUEST_TYPES[signal])
        ]

    def wait_for(self, count, signal="metrics"):
        return wait_until(
            lambda: len(found := self.requests(signal)) >= count and found, f"{count} {signal} requests"
        )


@pytest.fixture
def collect(spawn, peers, tmp_path):
    return lambda protocol, **settings: Collector(spawn, peers, tmp_path, protocol, **settings)


def mutual_tls(authority):
    certificate, key = authority.issue("server")
    return {"cert_file": certificate, "key_file": key, "client_ca_file": authority.certificate}


@pytest.mark.parametrize("security", ["plain", "mutual TLS"])
@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("protocol", otlp.PROTOCOLS)
def test_everything_arrives_whole(collect, push, authority, tmp_path, protocol, compression, security):
    collector = collect(protocol, **({} if security == "plain" else {"tls": mutual_tls(authority)}))
    variables = collector.variables | ({} if security == "plain" else authority.client_variables())
    agent = push(
        variables | {"OTEL_EXPORTER_OTLP_COMPRESSION": compression}, "--otlp-files", tmp_path / "own"
    )
    collector.wait_for(3)
    collector.wait_for(1, "logs")
    assert otlp.counted(agent, "dropped_total") == 0
    agent.stop()

    # The agent's own files are its record of what it meant to send.
    for signal in ("metrics", "logs"):
        sent = otlp.from_json_lines(tmp_path / f"own/{signal}.jsonl")
        sure = max(len(sent) - 1, 1)  # the last races with the exit
        assert collector.wait_for(sure, signal)[:sure] == sent[:sure]
    assert " warn " not in agent.log()


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_without_a_client_certificate_nothing_is_taken_and_nothing_dropped(
    collect, push, authority, protocol
):
    collector = collect(protocol, tls=mutual_tls(authority))
    agent = push(collector.variables | {"OTEL_EXPORTER_OTLP_CERTIFICATE": authority.certificate})
    wait_until(lambda: "client certificate" in agent.log(), "the complaint")
    assert (collector.requests(), otlp.counted(agent, "dropped_total")) == ([], 0)


@pytest.mark.parametrize("protocol", otlp.PROTOCOLS)
def test_the_collectors_size_limit_is_learned(collect, push, tmp_path, protocol):
    (tmp_path / "proc/net").mkdir(parents=True)
    (tmp_path / "proc/net/dev").write_text("".join(f"veth{i}:{' 1' * 16}\n" for i in range(4000)))
    collector = collect(
        protocol,
        **({"max_recv_msg_size_mib": 1} if protocol == "grpc" else {"max_request_body_size": 1 << 20}),
    )
    agent = push(collector.variables | {"OTEL_METRIC_EXPORT_INTERVAL": "60000"}, "--root", tmp_path)
    accepted = wait_until(
        lambda: otlp.counted(agent, "waiting") == 0 and otlp.counted(agent, "accepted_total"), "delivery"
    )
    assert accepted > 24_000
    assert otlp.counted(agent, "requests_total", rigwatch_otlp_result="too_large") > 0
    assert otlp.counted(agent, "dropped_total") == 0
    wait_until(lambda: len(otlp.points(*collector.requests())) == accepted, "the Collector's file")


@pytest.mark.parametrize("protocol", otlp.PROTOCOLS)
def test_an_outage_and_two_kills_lose_no_spooled_point(collect, push, dead_port, tmp_path, protocol):
    spool = tmp_path / "spool"
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": dead_port.url, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    for backlog in (20, 40):
        agent = push(variables, "--spool", spool)
        wait_until(lambda backlog=backlog: len(otlp.spooled(spool)) >= backlog, "a backlog")
        agent.kill()
    spooled = otlp.spooled(spool)

    agent = push(variables, "--spool", spool)
    dead_port.release()
    arrived = collect(protocol, port=dead_port.port).wait_for(len(spooled) + 5)
    assert arrived[: len(spooled)] == spooled
    times = [otlp.time_of(request) for request in arrived]
    assert times == sorted(set(times))
