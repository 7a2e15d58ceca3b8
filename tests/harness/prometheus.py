"""A real Prometheus on loopback."""

import json
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from harness.machine import free_port, wait_until

# No proxy from the environment may come between a test and its own servers.
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    with _direct.open(url, timeout=20) as reply:
        return reply.read()


class Prometheus:
    def __init__(self, spawn, program, folder, configuration, *flags):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "prometheus.yml").write_text(json.dumps(configuration))
        with (folder / "log").open("w") as log:
            listen = f"--web.listen-address=127.0.0.1:{self.port}"
            arguments = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", listen, *flags]
            spawn(program, *arguments, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        wait_until(self._is_ready, "Prometheus")

    def _is_ready(self):
        try:
            return fetch(f"{self.url}/-/ready")
        except (urllib.error.URLError, ConnectionError):
            return False

    def query(self, expression):
        """The (labels, value) of each series in an instant vector."""
        reply = json.loads(fetch(f"{self.url}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"))
        return [(result["metric"], float(result["value"][1])) for result in reply["data"]["result"]]

    def wait_for(self, expression, seconds=60):
        return wait_until(lambda: self.query(expression), expression, seconds)


def scrape_job(name, port, path="/metrics", **settings):
    targets = [{"targets": [f"127.0.0.1:{port}"]}]
    return {
        "job_name": name,
        "metrics_path": path,
        "scrape_interval": "1s",
        "static_configs": targets,
        **settings,
    }
