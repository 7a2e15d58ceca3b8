import os
from pathlib import Path

import pytest
from harness.machine import require


@pytest.fixture(scope="session")
def peers():
    """The folder of the OpenTelemetry Collector, Prometheus 3 and the kubelet's PodResources server."""
    folder = os.environ.get("RIGWATCH_TEST_PEERS")
    require(folder, "the programs of scripts/build-peers; run scripts/interop")
    return Path(folder)
