"""Endpoints, headers, TLS and proxies, and what is said when they are wrong."""

import base64
import select
import socket
import socketserver
from pathlib import Path

import pytest
from harness import otlp
from harness.agent import run
from harness.machine import unshare, wait_until
from harness.receivers import TcpServer

PREFIX = "OTEL_EXPORTER_OTLP_"
SECRET = "hunter2hunter2"


def prefixed(**variables):
    return {PREFIX + name: value for name, value in variables.items()}


@pytest.mark.parametrize(
    ("variables", "paths"),
    [
        ({"ENDPOINT": ""}, ("/v1/metrics", "/v1/logs")),
        ({"ENDPOINT": "/otlp/"}, ("/otlp/v1/metrics", "/otlp/v1/logs")),
        ({"ENDPOINT": "/otlp?tenant=a"}, ("/otlp/v1/metrics?tenant=a", "/otlp/v1/logs?tenant=a")),
        ({"ENDPOINT": "/base", "METRICS_ENDPOINT": ""}, ("/", "/base/v1/logs")),
        ({"METRICS_ENDPOINT": "/m", "LOGS_ENDPOINT": "/my/logs/"}, ("/m", "/my/logs/")),
    ],
)
def test_a_base_url_gains_the_signals_path_and_a_signals_own_does_not(receive, push, variables, paths):
    receiver = receive()
    push(
        {
            **prefixed(**{name: receiver.url + path for name, path in variables.items()}),
            "OTEL_BLRP_SCHEDULE_DELAY": "0",
        }
    )
    assert (receiver.wait_for(1)[0].path, receiver.wait_for(1, "logs")[0].path) == paths


def test_each_signal_may_have_its_own_receiver_protocol_and_headers(receive, push):
    general, own = receive("http/json"), receive("grpc")
    variables = prefixed(
        HEADERS="a=1, Key = x%2Cy%20z=", LOGS_ENDPOINT=own.url, LOGS_PROTOCOL="grpc", LOGS_HEADERS="B=2"
    )
    push({**general.variables, **variables, "OTEL_BLRP_SCHEDULE_DELAY": "0"})
    metrics, logs = general.wait_for(1)[0].headers, own.wait_for(1, "logs")[0].headers
    assert (metrics["content-type"], metrics["a"], metrics["key"]) == ("application/json", "1", "x,y z=")
    assert (logs["b"], "a" in logs) == ("2", False)
    assert general.of("logs") == own.of("metrics") == []


def test_a_flag_beats_a_signals_own_variable(receive, push):
    flagged, other = receive(), receive()
    push(prefixed(METRICS_ENDPOINT=other.url), "--otlp-endpoint", flagged.url)
    assert flagged.wait_for(1)[0].path == "/v1/metrics"
    assert other.received == []


def test_grpc_may_leave_out_the_scheme(receive, push):
    receiver = receive("grpc")
    push(prefixed(ENDPOINT=f"127.0.0.1:{receiver.port}", PROTOCOL="grpc", INSECURE="True"))
    assert receiver.wait_for(1)


@pytest.mark.parametrize(
    ("endpoint", "described"),
    [
        ("http://127.0.0.1:4317", "http://127.0.0.1:4317 (grpc)"),
        ("127.0.0.1:4317", "https://127.0.0.1:4317 (grpc)"),
        ("http://127.0.0.1:4318", "http://127.0.0.1:4318/v1/metrics (http/protobuf)"),
    ],
)
def test_with_no_protocol_port_4317_means_grpc(push, endpoint, described):
    # In a network of its own, since these ports may be someone's.
    alone = [*unshare("--net"), "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    assert f"OTLP metrics go to {described}\n" in push(prefixed(ENDPOINT=endpoint), prefix=alone).log()


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("ENDPOINT", f"ftp://user:{SECRET}@127.0.0.1", "http://"),
        ("ENDPOINT", f"http://user:{SECRET}@127.0.0.1:99999", "port"),
        ("ENDPOINT", "127.0.0.1:1", "expected a URL that starts with http:// or https://"),
        ("LOGS_ENDPOINT", f"http://127.0.0.1:4317/v1/logs?key={SECRET}", "a gRPC endpoint has no path"),
        ("PROTOCOL", "http", "did you mean http/protobuf?"),
        ("COMPRESSION", "zstd", "is not one of none, gzip"),
        ("METRICS_TIMEOUT", "10s", "expected a whole number"),
        ("HEADERS", f"a=1,Authorization: Bearer {SECRET}==", "item 2 is not name=value"),
        ("HEADERS", SECRET, "item 1 is not name=value"),
        ("HEADERS", f"a={SECRET}%0D%0AHost: x", "item 1 has a character other than printable ASCII"),
        ("LOGS_HEADERS", f"a={SECRET}%", "write it %25"),
        ("HEADERS", f"Content-Length={SECRET}", "sets content-length"),
        ("CERTIFICATE", "/nonexistent.pem", "No such file or directory"),
        ("CERTIFICATE", __file__, "PEM"),
        ("CERTIFICATE", f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----", "path"),
        ("CLIENT_KEY", "/some.key", "must be given together"),
    ],
)
def test_a_bad_setting_fails_at_start_by_name_and_without_the_secret(dead_port, name, value, complaint):
    variables = prefixed(**{"ENDPOINT": dead_port.url.replace("http", "https"), name: value})
    result = run("serve", "--listen", "127.0.0.1:0", environment=variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"rigwatch: {PREFIX}{name}: ")
    assert complaint in result.stderr
    assert SECRET not in result.stderr
    assert run("resource", environment=variables).returncode == 0


def test_a_bad_setting_in_the_file_is_named_by_its_line(tmp_path):
    (tmp_path / "a.toml").write_text(f'[otlp]\nendpoint = "http://127.0.0.1:1"\nheaders = ["{SECRET}"]\n')
    result = run("serve", "--config", tmp_path / "a.toml")
    assert result.stderr == f"rigwatch: {tmp_path}/a.toml:3: otlp.headers: item 1 is not name=value\n"


@pytest.mark.parametrize(
    ("fault", "name"),
    [("other key", "CLIENT_KEY"), ("encrypted", "CLIENT_KEY"), ("expired", "CLIENT_CERTIFICATE")],
)
def test_an_unusable_client_certificate_fails_at_start(authority, dead_port, fault, name):
    certificate, key = authority.issue(
        "client", days=-1 if fault == "expired" else 1, password=b"x" if fault == "encrypted" else None
    )
    key = authority.issue("other")[1] if fault == "other key" else key
    variables = prefixed(
        ENDPOINT=dead_port.url.replace("http", "https"), CLIENT_CERTIFICATE=certificate, CLIENT_KEY=key
    )
    result = run("serve", "--listen", "127.0.0.1:0", environment=variables)
    assert result.returncode == 2
    assert result.stderr.startswith(f"rigwatch: {PREFIX}{name}: ")
    assert Path(key).read_text().splitlines()[1] not in result.stderr


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("fault", ["unknown authority", "wrong name", "expired"])
def test_a_receiver_that_cannot_prove_itself_gets_nothing(receive, push, authority, protocol, fault):
    hosts = ["127.0.0.2"] if fault == "wrong name" else ["127.0.0.1"]
    receiver = receive(protocol, tls=authority.issue("server", hosts, days=-1 if fault == "expired" else 1))
    trust = {} if fault == "unknown authority" else prefixed(CERTIFICATE=authority.certificate)
    agent = push({**receiver.variables, **trust})
    wait_until(lambda: otlp.counted(agent, "requests_total", rigwatch_otlp_result="retry"), "an attempt")
    assert "certificate" in agent.log()
    assert receiver.received == []


def test_a_secret_that_the_receiver_quotes_stays_out_of_the_log(receive, push):
    receiver = receive()
    receiver.answer = lambda received: (
        401,
        {"Content-Type": "text/plain"},
        f"bad\n{received.path} {received.headers}".encode(),
    )
    endpoint = receiver.url.replace("//", f"//user:{SECRET}1@") + f"?key={SECRET}2"
    agent = push(
        prefixed(ENDPOINT=endpoint, HEADERS=f"x-tenant=acme,x-key=Bearer%20acme_{SECRET}3"),
        "--log-level",
        "debug",
    )
    credentials = base64.b64encode(f"user:{SECRET}1".encode()).decode()
    assert receiver.wait_for(2)[0].headers["authorization"] == f"Basic {credentials}"
    assert "HTTP 401: bad\\x0a/v1/metrics?key=***" in agent.log()
    assert SECRET not in agent.log()
    assert credentials not in agent.log()


@pytest.fixture
def proxy():
    """Takes every name to be this machine's."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = self.request.recv(65536)
            server.heads.append(head.split(b"\r\n\r\n")[0].decode())
            method, target = head.decode("latin-1").split()[:2]
            with socket.create_connection(
                ("127.0.0.1", int(target.rsplit(":", 1)[1].split("/")[0]))
            ) as upstream:
                if method == "CONNECT":
                    self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    upstream.sendall(head)
                while data := (source := select.select([self.request, upstream], [], [])[0][0]).recv(65536):
                    (upstream if source is self.request else self.request).sendall(data)

    server = TcpServer(Handler)
    server.heads = []
    yield server
    server.close()


@pytest.fixture
def with_hosts_file(sandbox, tmp_path):
    """A view of the machine in which collector.test is loopback, and no name server is asked."""
    for name, contents in (("hosts", "127.0.0.1 collector.test\n"), ("nsswitch.conf", "hosts: files\n")):
        (tmp_path / name).write_text(contents)
        sandbox.mount("--bind", tmp_path / name, f"/etc/{name}")
    return sandbox.enter


@pytest.mark.parametrize(
    ("protocol", "is_tls", "variable", "line"),
    [
        ("http/protobuf", True, "HTTPS_PROXY", "CONNECT collector.test:"),
        ("grpc", True, "https_proxy", "CONNECT collector.test:"),
        ("grpc", False, "HTTPS_PROXY", "CONNECT collector.test:"),
        ("http/json", False, "HTTP_PROXY", "POST http://collector.test:"),
    ],
)
@pytest.mark.parametrize("no_proxy", ["other.test", "example.org, .test"])
def test_proxies(
    receive, push, authority, proxy, with_hosts_file, protocol, is_tls, variable, line, no_proxy
):
    receiver = receive(protocol, tls=authority.issue("server", ["collector.test"]) if is_tls else None)
    variables = prefixed(ENDPOINT=receiver.url.replace("127.0.0.1", "collector.test"), PROTOCOL=protocol)
    variables |= prefixed(CERTIFICATE=authority.certificate) if is_tls else {}
    push(
        {**variables, variable: f"http://me:pw@127.0.0.1:{proxy.port}", "NO_PROXY": no_proxy},
        prefix=with_hosts_file,
    )
    receiver.wait_for(2)
    if no_proxy == "other.test":
        assert proxy.heads[0].startswith(line)
        assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:pw').decode()}" in proxy.heads[0]
    else:
        assert proxy.heads == []
