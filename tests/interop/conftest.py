import os
from pathlib import Path

import pytest
from harness.machine import require


@pytest.fixture(scope="session")
def peers():
    """The folder that holds the OpenTelemetry Collector and Prometheus 3."""
    folder = os.environ.get("RIGWATCH_TEST_PEERS")
    require(folder, "the programs of scripts/build-peers; run scripts/interop")
    return Path(folder)
