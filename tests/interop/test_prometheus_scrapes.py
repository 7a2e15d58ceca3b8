"""Prometheus 2 and 3 scrape the agent, and promtool reads its output."""

import re
import subprocess

import pytest
from harness.agent import NODE_ROUTE
from harness.machine import program, write_tree
from harness.prometheus import Prometheus, scrape_job


@pytest.mark.parametrize("major", [2, 3])
def test_prometheus_scrapes_both_routes_and_answers_a_rate(serve, spawn, peers, tmp_path, major):
    agent = serve()
    jobs = [scrape_job("otel", agent.port), scrape_job("node", agent.port, NODE_ROUTE)]
    binary = program("prometheus") if major == 2 else peers / "prometheus"
    prometheus = Prometheus(spawn, binary, tmp_path, {"scrape_configs": jobs})
    prometheus.wait_for("count(count_over_time(up[1m]) >= 8) == 2")

    assert [value for _, value in prometheus.query("min_over_time(up[1m])")] == [1, 1]
    # A core spends one second a second in all of its modes together.
    for counter, core in (
        ("system_cpu_time_seconds_total", "cpu_logical_number"),
        ("node_cpu_seconds_total", "cpu"),
    ):
        rates = prometheus.query(f"sum by ({core}) (rate({counter}[5s]))")
        assert rates
        assert all(rate == pytest.approx(1, abs=0.1) for _, rate in rates)
    for job, route in (("otel", "/metrics"), ("node", NODE_ROUTE)):
        stored = {labels["__name__"] for labels, _ in prometheus.query(f'{{job="{job}"}}')}
        assert stored >= agent.scrape(route).names()


def test_prometheus_3_stores_untranslated_names(serve, spawn, peers, tmp_path):
    agent = serve("--translation-strategy", "NoTranslation")
    protocols = ["OpenMetricsText1.0.0", "PrometheusText1.0.0"]
    jobs = [scrape_job(protocol, agent.port, scrape_protocols=[protocol]) for protocol in protocols]
    prometheus = Prometheus(spawn, peers / "prometheus", tmp_path, {"scrape_configs": jobs})
    assert prometheus.wait_for('count({"system.cpu.time", "cpu.mode"="idle", "cpu.logical_number"="0"}) == 2')


def promtool_findings(body):
    result = subprocess.run([program("promtool"), "check", "metrics"], input=body, capture_output=True)
    return (result.stdout + result.stderr).decode().splitlines()


def test_promtool_finds_only_the_count_suffix_of_the_conventions(serve, tmp_path):
    sensors = {"name": "chip\n", "temp1_input": "1\n", "fan1_input": "1\n", "in1_input": "1\n"}
    write_tree(tmp_path / "sys/class/hwmon/hwmon0", sensors)
    write_tree(tmp_path / "sys/devices/system/cpu/cpu0/cpufreq", {"scaling_cur_freq": "1\n"})
    findings = promtool_findings(serve().get("/metrics").body)
    findings += promtool_findings(serve("--root", tmp_path, "--sources", "cpu,sensors").get("/metrics").body)
    assert all(re.search(r'should not have "_count" suffix', finding) for finding in findings), findings
    assert {finding.split()[0] for finding in findings} == {
        "system_cpu_logical_count",
        "process_thread_count",
        "process_unix_file_descriptor_count",
    }
