import contextlib
import subprocess

import pytest
from harness.agent import Agent
from harness.machine import clean_environment


@pytest.fixture
def serve():
    """Starts agents, each of which must exit cleanly on SIGTERM when the test ends."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            agent = Agent(*arguments, **options)
            stack.callback(agent.stop)
            return agent

        yield start


@pytest.fixture
def spawn():
    """Starts other programs, which are killed when the test ends."""
    with contextlib.ExitStack() as stack:

        def start(*command, environment=None, **options):
            child = stack.enter_context(
                subprocess.Popen(command, env=clean_environment(environment), **options)
            )
            stack.callback(child.kill)
            return child

        yield start
