"""What this machine offers the tests."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PRESET = os.environ.get("RIGWATCH_TEST_PRESET", "release")
BUILD = REPOSITORY / "build" / PRESET
SHARED_DATA = REPOSITORY.parent / "shared/data"


def require(is_there, what):
    """Skips for want of something that a CI machine must have; in CI that is a failure."""
    if is_there:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def program(name):
    path = shutil.which(name)
    require(path, f"{name} on PATH")
    return path


def unshare(*namespaces):
    """A command prefix that runs the rest in new namespaces."""
    prefix = ["unshare", *namespaces, *([] if os.geteuid() == 0 else ["--map-root-user"])]
    require(subprocess.run([*prefix, "true"], capture_output=True).returncode == 0, "to make namespaces")
    return prefix


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(probe, what, seconds=30):
    """Returns the first true value of `probe()`."""
    give_up_at = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(0.03)
    return value


def clean_environment(variables=None):
    """None of the caller's OTEL_, RIGWATCH_ or proxy settings may point a program anywhere."""
    return {"PATH": os.environ["PATH"], **(variables or {})}


def write_tree(root, files):
    for name, contents in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return root
