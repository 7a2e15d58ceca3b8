"""`rigwatch run`, on real processes."""

import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest
from harness.agent import RIGWATCH, run, strict_json
from harness.machine import REPOSITORY, clean_environment, require, wait_until
from harness.nvidia import MIB, NvidiaNode
from harness.processes import RaplZone


@pytest.fixture
def report(tmp_path):
    path = tmp_path / "report.json"

    def measure(*command, flags=(), **options):
        result = run("run", "--json", path, *flags, "--", *command, **options)
        return result, strict_json(path.read_text())

    return measure


def test_stdio_arguments_and_the_exit_code_pass_through():
    script = 'cat; echo "$@"; echo warning >&2; ls /proc/$$/fd; exit 7'
    result = subprocess.run(
        [RIGWATCH, "run", "--", "sh", "-c", script, "sh", "--json", "--", "--help"],
        input="in\n",
        capture_output=True,
        text=True,
        env=clean_environment(),
    )
    assert (result.returncode, result.stdout) == (7, "in\n--json -- --help\n0\n1\n2\n")
    assert result.stderr.startswith("warning\n\nExit           7\nWall time")


def test_the_command_has_the_signal_state_that_it_would_have_had():
    command = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert run("run", "--", *command).stdout == subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize(("command", "code"), [("/no/such/program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_start_ends_as_in_a_shell(report, command, code):
    result, usage = report(command)
    assert result.returncode == usage["exit_code"] == code
    assert f"rigwatch: {command}: " in result.stderr


@pytest.mark.parametrize("arguments", [[], ["--"], ["true"], ["--json", "", "--", "true"]])
def test_wrong_usage(arguments):
    assert run("run", *arguments).returncode == 2


def test_a_report_that_cannot_be_written_is_a_failure(tmp_path):
    result = run("run", "--json", tmp_path / "no/report", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")
    result = run("run", "--json", "/dev/full", "--", "true")
    assert (result.returncode, result.stderr.count("Wall time")) == (1, 1)
    assert "/dev/full: No space" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_passed_on(spawn, tmp_path, number):
    command = ["env", "--default-signal", "sh", "-c", "echo ready; exec sleep 600"]
    keeper = spawn(RIGWATCH, "run", "--json", tmp_path / "r", "--", *command, stdout=subprocess.PIPE)
    keeper.stdout.readline()
    keeper.send_signal(number)
    assert keeper.wait(timeout=30) == 128 + number
    assert strict_json((tmp_path / "r").read_text())["signal"] == number


def test_ctrl_c_reaches_the_command_once(spawn):
    script = (
        "import signal as s\ns.pthread_sigmask(s.SIG_BLOCK, [2])\nprint('ready', flush=True)\n"
        "first, second = s.sigwaitinfo([2]), s.sigtimedwait([2], 0.5)\n"
        "exit(9 if second or first.si_pid else 0)"
    )
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal, open(theirs, "rb") as stdin:
        command = ["setsid", "--ctty", RIGWATCH, "run", "--", sys.executable, "-c", script]
        keeper = spawn(*command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        keeper.stdout.readline()
        terminal.write(b"\x03")
        assert keeper.wait(timeout=30) == 0
    assert b"Wall time" in keeper.stderr.read()


def test_a_signal_to_the_whole_group_reaches_the_command_once(spawn):
    script = (
        "import signal as s\ns.pthread_sigmask(s.SIG_BLOCK, [34])\nprint('ready', flush=True)\n"
        "s.sigwaitinfo([34])\nexit(9 if s.sigtimedwait([34], 1) else 0)"
    )
    keeper = spawn(
        RIGWATCH, "run", "--", sys.executable, "-c", script, stdout=subprocess.PIPE, process_group=0
    )
    keeper.stdout.readline()
    os.killpg(keeper.pid, 34)  # a real-time signal queues, so a second cannot hide in the first
    assert keeper.wait(timeout=30) == 0


def test_stopping_and_continuing_are_passed_on(spawn):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    keeper = spawn(RIGWATCH, "run", "--", "sh", "-c", "echo $$; read x", process_group=0, **pipes)
    both = [psutil.Process(pid) for pid in (keeper.pid, int(keeper.stdout.readline()))]
    keeper.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(one.status() == "stopped" for one in both), "both to stop")
    keeper.send_signal(signal.SIGCONT)
    keeper.communicate(b"\n", timeout=30)
    assert keeper.returncode == 0


def test_the_report_masks_secrets_and_the_command_gets_them(report):
    result, usage = report("echo", "--token", "s3cret")
    assert (result.stdout, usage["command"]) == ("--token s3cret\n", ["echo", "--token", "***"])


def test_a_reading_that_fails_for_a_moment_gives_no_false_figure(report, tmp_path):
    node = NvidiaNode(tmp_path / "node")
    (node.root / "proc").rmdir()
    (node.root / "proc").symlink_to("/proc")
    put = 'put() { echo "$2" >"$0/.draft"; mv "$0/.draft" "$0/$1"; sleep 0.5; }'
    steps = (
        "put total_energy_mj 'error 999'; put total_energy_mj 123457789000; put compute_processes 'error 999'"
    )
    command = ["sh", "-c", f"{put}; {steps}", node.gpus[0].folder]
    _, usage = report(*command, flags=["--root", node.root], environment=node.environment())
    (gpu,) = usage["gpus"]
    assert (gpu["energy_joules"], gpu["energy_is_estimated"], gpu["command_energy_joules"]) == (
        1000,
        False,
        None,
    )


def test_time_and_memory_are_those_of_the_whole_tree(report, tmp_path):
    # Each of the two is an orphan. They hold their memory together until both have worked.
    worker = tmp_path / "worker.py"
    worker.write_text(
        "import os, sys, time\nheld = b'x' * (100 << 20)\nwhile time.process_time() < 0.4: pass\n"
        "open(f'{sys.argv[1]}/{os.getpid()}.done', 'w')\n"
        "while sum(name.endswith('.done') for name in os.listdir(sys.argv[1])) < 2: time.sleep(0.02)\n"
        "time.sleep(1.5)"
    )
    start = f"({sys.executable} {worker} {tmp_path} &)"
    _, usage = report("sh", "-c", f"{{ {start}; {start}; }} | cat; sleep 0.5")
    assert usage["cpu_seconds"] >= 0.8
    assert 200 * MIB < usage["peak_memory_bytes"] < 300 * MIB
    assert usage["wall_seconds"] > 2
    assert usage["processes_left"] == 0


def test_what_could_not_be_measured_is_said(report, tree):
    result, usage = report("sh", "-c", "sleep 20 >/dev/null 2>&1 & echo $!", flags=["--root", tree])
    os.kill(int(result.stdout), signal.SIGKILL)
    assert (usage["cpu_energy_joules"], usage["gpus"], usage["processes_left"]) == (None, [], 1)
    gaps = {gap["what"]: gap["why"] for gap in usage["not_measured"]}
    assert "no RAPL zone" in gaps["CPU energy"]
    assert gaps.keys() == {"CPU energy", "GPUs", "the CPU time of 1 of its processes"}
    assert result.stderr.count("Not measured") == 3


GPU_JOB = """
import os, sys, time
from harness.nvidia import State, write
from pathlib import Path
root = Path(sys.argv[1])
gpu = State(root / "state/nvml/gpu0")
other = int(sys.argv[2])
gpu.set(compute_processes=[[os.getpid(), 3 << 20], [other, 1 << 20]], memory_used_bytes=50_000 << 20,
        process_utilization=[[os.getpid(), 60, 0, 0, 0], [other, 20, 0, 0, 0]], utilization_gpu_pct=80,
        power_draw_mw=600_000)
time.sleep(1.5)
gpu.set(total_energy_mj=int(gpu.get("total_energy_mj")) + 100_000_000,
        throttled_sw_power_cap_ns=12_250_000_000)
for step in range(1, 101):
    write(root / "sys/class/powercap/intel-rapl:0/energy_uj", 1_000_000 + 50_000 * step**2)
    until = time.monotonic() + 0.015
    while time.monotonic() < until:
        pass
gpu.set(compute_processes=[], memory_used_bytes=0, utilization_gpu_pct=0)
"""


def test_each_gpu_has_its_own_figures_and_the_commands_part_of_them(report, tmp_path):
    require(os.readlink("/proc/self/ns/pid") == "pid:[4026531836]", "the host's pid namespace")
    node = NvidiaNode(
        tmp_path / "node", gpus=2, utilization_gpu_pct=0, utilization_decoder_pct=0, power_draw_mw=70_000
    )
    node.gpus[1].lose()
    (node.root / "proc").rmdir()
    (node.root / "proc").symlink_to("/proc")
    RaplZone(node.root, "intel-rapl:0", "package-0")
    variables = node.environment() | {"PYTHONPATH": str(REPOSITORY / "tests")}
    command = [sys.executable, "-c", GPU_JOB, node.root, str(os.getpid())]
    result, usage = report(*command, flags=["--root", node.root], environment=variables)
    assert result.returncode == 0, result.stderr
    used, lost = usage["gpus"]
    assert (used["id"], used["peak_memory_bytes"], used["energy_joules"]) == (
        node.gpus[0].uuid,
        50_000 * MIB,
        100_000,
    )
    assert used["throttled_seconds"] == used["throttled_seconds_by_reason"]["sw_power_cap"] == 0.25
    assert 0.1 < used["utilization"] <= 0.8
    assert used["command_utilization"] == pytest.approx(used["utilization"] * 0.75, rel=0.2)
    assert used["command_peak_memory_bytes"] == 3 * MIB
    assert used["command_energy_joules"] == pytest.approx(75_000, rel=0.01)
    assert 0 < usage["command_cpu_energy_joules"] <= usage["cpu_energy_joules"] == 500
    assert (lost["utilization"], lost["energy_joules"], lost["command_energy_joules"]) == (None, None, None)
    assert "utilization, memory, energy, throttling on GPU 0000:1d:00.0: " in result.stderr
    assert "0.25 s by sw_power_cap" in result.stderr


def test_the_command_and_its_exit_code_outlive_the_meter(spawn):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    keeper = spawn(RIGWATCH, "run", "--", "sh", "-c", "echo ready; read x; exit 5", **pipes)
    keeper.stdout.readline()
    (meter,) = (child for child in psutil.Process(keeper.pid).children() if child.name() == "rigwatch-meter")
    meter.kill()
    wait_until(lambda: not meter.is_running(), "the meter's end")
    _, errors = keeper.communicate(b"\n", timeout=30)
    assert keeper.returncode == 5
    assert b"Wall time" in errors
    assert b"the measuring process ended early" in errors
