"""Prometheus 3 receives the push, and scrapes the same agent."""

import threading
import time

import pytest
from harness import otlp
from harness.machine import free_port, write_tree
from harness.prometheus import Prometheus, scrape_job

TREE = {
    "proc/stat": "cpu0 150 1 50 800 2 3 4 5 0 0\nintr 1\nbtime 1700000000\n",
    "proc/meminfo": "MemTotal: 1000 kB\nMemFree: 200 kB\nMemAvailable: 667 kB\n"
    "SwapTotal: 9 kB\nSwapFree: 4 kB\n",
    "proc/loadavg": "0.47 2.25 1.00 1/100 4242\n",
    "proc/pressure/io": "some avg10=0 total=1234567\nfull avg10=0 total=7\n",
    "proc/diskstats": "8 0 sda 10 1 200 30 40 2 800 50 0 60 80\n",
    "proc/net/dev": "eth0: 1000 10 1 2 0 0 0 0 3000 30 4 5 0 0 0 0\n",
    "sys/class/hwmon/hwmon0/name": "chip\n",
    "sys/class/hwmon/hwmon0/temp1_input": "41250\n",
    "sys/class/hwmon/hwmon0/fan1_input": "900\n",
}
OWN = ("process", "rigwatch")


@pytest.fixture
def prometheus_and_agent(spawn, push, peers, tmp_path):
    def start(protocol, *arguments, strategy="UnderscoreEscapingWithSuffixes", interval_ms=500):
        port = free_port()
        configuration = {
            "scrape_configs": [scrape_job("scraped", port)],
            "otlp": {"translation_strategy": strategy},
        }
        prometheus = Prometheus(
            spawn, peers / "prometheus", tmp_path / "prometheus", configuration, "--web.enable-otlp-receiver"
        )
        variables = {
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"{prometheus.url}/api/v1/otlp/v1/metrics",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_METRIC_EXPORT_INTERVAL": str(interval_ms),
            "OTEL_RESOURCE_ATTRIBUTES": "service.instance.id=node-1",
        }
        return prometheus, push(variables, "--translation-strategy", strategy, *arguments, port=port)

    return start


def series_of(prometheus, job):
    found = {}
    for labels, value in prometheus.query(f'{{job="{job}", __name__!~"up|scrape_.*|target_info"}}'):
        del labels["job"], labels["instance"]
        found[labels.pop("__name__"), frozenset(labels.items())] = value
    return found


@pytest.mark.parametrize(
    ("protocol", "strategy"),
    [
        ("http/protobuf", "UnderscoreEscapingWithSuffixes"),
        ("http/json", "UnderscoreEscapingWithSuffixes"),
        ("http/protobuf", "UnderscoreEscapingWithoutSuffixes"),
        ("http/protobuf", "NoUTF8EscapingWithSuffixes"),
        ("http/protobuf", "NoTranslation"),
    ],
)
def test_pushed_series_have_the_names_and_values_of_the_scraped(
    prometheus_and_agent, tmp_path, protocol, strategy
):
    prometheus, agent = prometheus_and_agent(
        protocol, "--root", write_tree(tmp_path / "tree", TREE), strategy=strategy
    )
    prometheus.wait_for("count_over_time(up[1m]) >= 2 and up == 1")
    scraped, pushed = series_of(prometheus, "scraped"), series_of(prometheus, "rigwatch")

    assert pushed.keys() == scraped.keys()
    # The tree stands still, while the agent's own figures move between a push and a scrape.
    still = [key for key in scraped if not key[0].startswith(OWN) or "pressure" in key[0]]
    assert len(still) > 30
    assert {key: pushed[key] for key in still} == {key: scraped[key] for key in still}
    assert prometheus.query('target_info{job="rigwatch", instance="node-1"}')
    assert " warn " not in agent.log()


def test_the_rate_of_a_known_counter_is_within_one_percent(prometheus_and_agent, tmp_path):
    bytes_per_second = 1_000_000
    tree = write_tree(tmp_path / "tree", TREE)
    done = threading.Event()

    def count():
        started = time.monotonic()
        while not done.wait(0.002):
            received = 10**9 + int((time.monotonic() - started) * bytes_per_second)
            (tree / "next").write_text(f"eth0: {received} {received}{' 0' * 14}\n")
            (tree / "next").replace(tree / "proc/net/dev")

    counter = threading.Thread(target=count)
    counter.start()
    try:
        prometheus, agent = prometheus_and_agent("http/protobuf", "--root", tree, interval_ms=1000)
        series = 'system_network_io_bytes_total{job="rigwatch", network_io_direction="receive"}'
        prometheus.wait_for(f"count_over_time({series}[1m]) >= 13")
        rates = []
        for _ in range(10):
            rates += [rate for _, rate in prometheus.query(f"rate({series}[10s])")]
            time.sleep(0.13)
    finally:
        done.set()
        counter.join()
    assert rates == pytest.approx([bytes_per_second] * 10, rel=0.01)
    assert otlp.counted(agent, "dropped_total") == 0


def test_the_push_from_the_live_machine_has_every_scraped_name(prometheus_and_agent):
    prometheus, _ = prometheus_and_agent("http/protobuf")
    prometheus.wait_for("count_over_time(up[1m]) >= 2 and up == 1")
    assert series_of(prometheus, "rigwatch").keys() == series_of(prometheus, "scraped").keys()
