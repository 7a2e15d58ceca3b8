"""Who is on each NVIDIA GPU, through the stand-in NVML, and what is said of each process."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness.agent import dump, output, run, strict_json
from harness.machine import require, unshare, wait_until, write_tree
from harness.nvidia import MIB, NvidiaNode
from harness.processes import (
    BUSY,
    CONTAINER,
    MEMORY,
    OTHER_CONTAINER,
    OTHER_POD,
    POD,
    TreeProcess,
    by_pid,
    job_cgroup,
    pod_cgroup,
)


def dump_of(node, *arguments, **variables):
    return dump("--root", node.root, *arguments, environment=node.environment() | variables)


def labels_of(series, pid):
    ((labels, _),) = series.select(MEMORY, process_pid=str(pid))
    return labels


@pytest.fixture
def node(tmp_path):
    return NvidiaNode(tmp_path / "node")


@pytest.fixture
def live_node(node):
    """The stand-in GPU among this machine's real processes."""
    require(os.readlink("/proc/self/ns/pid") == "pid:[4026531836]", "the host's pid namespace")
    (node.root / "proc").rmdir()
    (node.root / "proc").symlink_to("/proc")
    return node


def test_every_metric_and_attribute_of_a_process(node):
    arguments = [
        "/usr/bin/python3",
        "-m",
        "vllm.entrypoints.openai.api_server",
        "--api-key",
        "s3cret",
        "-tp",
        "2",
    ]
    TreeProcess(node.root, 700, arguments=arguments, cgroup=pod_cgroup(), state="R", start_ticks=440_000)
    write_tree(node.root, {"etc/passwd": "root:x:0:0::/:/bin/sh\nml:x:1000:1000::/:/bin/sh\n"})
    node.gpus[0].set(compute_processes=[[700, 2048 * MIB]], process_utilization=[[700, 60, 9, 7, 3]])
    series = dump_of(node)
    expected = {
        "process_pid": "700",
        "process_executable_name": "python3",
        "process_command_line": "/usr/bin/python3 -m vllm.entrypoints.openai.api_server --api-key *** -tp 2",
        "process_state": "running",
        "process_owner": "ml",
        "process_owner_userid": "1000",
        "process_workload_kind": "llm_inference",
        "process_workload_framework": "vllm",
        "container_id": CONTAINER,
        "k8s_pod_uid": POD,
        "hw_id": node.gpus[0].uuid,
        "hw_name": "NVIDIA H100 80GB HBM3",
        "hw_type": "gpu",
        "hw_vendor": "nvidia",
        "gpu_index": "0",
        "gpu_pci_address": "0000:1a:00.0",
    }
    assert series.select(MEMORY) == [(expected, 2048 * MIB)]
    assert series.select("process_gpu_memory_utilization_ratio") == [(expected, 2048 / 81_559)]
    assert series.select("process_uptime_seconds") == [(expected, 600)]
    tasks = {
        task: series.one(BUSY, hw_gpu_task=task, **expected) for task in ("general", "encoder", "decoder")
    }
    assert tasks == {"general": 0.6, "encoder": 0.07, "decoder": 0.03}
    assert series.source("process") == ("ok", "")
    snapshot = output("dump", "--format", "json", "--root", node.root, environment=node.environment())
    assert "s3cret" not in snapshot
    assert strict_json(snapshot)["readings"]["process"]["uses"][0]["process"]["owner"]["pod_uid"] == POD


def test_the_process_source_alone_reads_the_gpus_and_shows_only_processes(node):
    TreeProcess(node.root, 700)
    node.gpus[0].set(compute_processes=[[700, MIB]])
    series = dump_of(node, "--sources", "process")
    assert series.one(MEMORY) == MIB
    assert not [name for name in series.names() if name.startswith("hw_") or "energy" in name]


def test_nvmls_lists_are_merged_and_its_junk_is_left_out(node):
    for pid in (700, 701, 702, 703):
        TreeProcess(node.root, pid)
    node.gpus[0].set(
        compute_processes=[[700, MIB], [0, MIB], [703, 2**64 - 1]],
        graphics_processes=[[700, MIB], [701, 2 * MIB]],
        mps_processes=[[702, 3 * MIB]],
        process_utilization=[[700, 20, 0, 0, 0], [700, 40, 0, 0, 0], [701, 900, 0, 0, 0], [0, 5, 0, 0, 0]],
    )
    series = dump_of(node)
    assert by_pid(series) == {"700": MIB, "701": 2 * MIB, "702": 3 * MIB}
    assert by_pid(series, BUSY, hw_gpu_task="general") == {"700": 0.3, "701": 0, "703": 0}


def test_no_new_sample_is_idleness_only_after_the_drivers_period(node, serve):
    TreeProcess(node.root, 700)
    node.gpus[0].set(compute_processes=[[700, MIB]], process_utilization=[[700, 80, 0, 0, 0, 1_000_000]])
    agent = serve("--root", node.root, environment=node.environment())

    def busy():
        return by_pid(agent.scrape(), BUSY, hw_gpu_task="general").get("700")

    started_at = time.monotonic()
    wait_until(lambda: busy() == 0.8, "the one sample")
    wait_until(lambda: busy() == 0, "idleness")
    assert time.monotonic() - started_at > 1


def test_processes_on_mig_devices_have_memory_but_no_utilization(node):
    TreeProcess(node.root, 700)
    node.gpus[0].add_mig()
    second = node.gpus[0].add_mig(slices=2, compute_processes=[[700, 998 * MIB]])
    series = dump_of(node)
    assert labels_of(series, 700).items() >= {"hw_id": second.get("uuid"), "gpu_mig_instance_id": "2"}.items()
    assert series.one("process_gpu_memory_utilization_ratio") == 998 / (2 * 9_984)
    assert BUSY not in series.names()


def test_on_a_shared_gpu_each_process_goes_to_its_own_pod_or_job(node):
    cgroups = [
        pod_cgroup(),
        pod_cgroup(),
        pod_cgroup(OTHER_POD, OTHER_CONTAINER),
        job_cgroup(41),
        "/init.scope",
    ]
    pids = [TreeProcess(node.root, 700 + i, cgroup=cgroup).pid for i, cgroup in enumerate(cgroups)]
    node.gpus[0].set(
        compute_processes=[[pid, MIB << i] for i, pid in enumerate(pids)],
        process_utilization=[[pid, 10 + i, 0, 0, 0] for i, pid in enumerate(pids)],
    )
    series = dump_of(node)
    pods = {has["k8s_pod_uid"]: value for has, value in series.select("rigwatch_pod_gpu_memory_usage_bytes")}
    assert pods == {POD: 3 * MIB, OTHER_POD: 4 * MIB}
    assert series.one("rigwatch_container_gpu_memory_usage_bytes", container_id=CONTAINER) == 3 * MIB
    assert series.one("rigwatch_job_gpu_memory_usage_bytes", rigwatch_slurm_job_id="41") == 8 * MIB
    busy = series.one("rigwatch_pod_gpu_utilization_ratio", k8s_pod_uid=POD, hw_gpu_task="general")
    assert busy == pytest.approx(0.21)
    assert not labels_of(series, 704).keys() & {"k8s_pod_uid", "container_id", "rigwatch_owner"}
    assert "hpc_job" not in dump_of(node, "--names", "dcgm").select("DCGM_FI_DEV_GPU_UTIL")[0][0]

    node.gpus[0].set(compute_processes=[[703, MIB]])
    assert dump_of(node, "--names", "dcgm").one("DCGM_FI_DEV_GPU_UTIL", hpc_job="41") == 87


def test_command_lines_can_be_cut_left_out_or_left_whole(node):
    TreeProcess(node.root, 700, arguments=["trainé", "--password=hunter2"])
    node.gpus[0].set(compute_processes=[[700, MIB]])

    def command_line(**variables):
        return labels_of(dump_of(node, **variables), 700).get("process_command_line")

    assert command_line() == "trainé --password=***"
    assert command_line(OTEL_GPU_PROCESS_CMDLINE_MAX_LEN="6") == "train"
    assert command_line(OTEL_GPU_PROCESS_CMDLINE="false") is None
    assert command_line(RIGWATCH_PROCESS_MASK_SECRETS="false") == "trainé --password=hunter2"


def test_any_bytes_in_a_name_stay_text(node):
    name = b') R "\\\n\xff{x="1"}'
    TreeProcess(node.root, 700, name=name, arguments=[name, b"\x1b[2J" * 100_000], uid=4242)
    node.gpus[0].set(compute_processes=[[700, MIB]])
    labels = labels_of(dump_of(node), 700)
    assert labels["process_executable_name"] == ') R "\\\n\ufffdff{x="1"}'
    assert (labels["process_state"], labels["process_owner"]) == ("sleeping", "4242")
    assert len(labels["process_command_line"].encode()) <= 512
    for form in ("json", "otlp-json"):
        strict_json(output("dump", "--format", form, "--root", node.root, environment=node.environment()))


def test_a_worker_is_classified_by_its_launcher_or_its_libraries(node):
    TreeProcess(node.root, 600, name="pt_elastic", arguments=["python", "/opt/venv/bin/torchrun", "train.py"])
    TreeProcess(node.root, 700, arguments=["python", "-u", "train.py"], parent=600)
    notebook = TreeProcess(node.root, 701, arguments=["/home/vllm/bin/python", "notebook.py"])
    write_tree(notebook.folder, {"maps": "7f00-7f01 r-xp 0 8:1 9 /opt/torch/lib/libtorch_cuda.so\n"})
    node.gpus[0].set(compute_processes=[[700, MIB], [701, MIB]])
    series = dump_of(node)
    assert series.one(MEMORY, process_pid="700", process_workload_kind="llm_training") == MIB
    assert series.one(MEMORY, process_workload_kind="other", process_workload_framework="pytorch") == MIB


def test_a_pid_that_the_driver_still_lists_is_not_charged_to_its_next_holder(node, serve):
    process = TreeProcess(node.root, 700, cgroup=pod_cgroup())
    node.gpus[0].set(compute_processes=[[700, MIB]])
    agent = serve("--root", node.root, environment=node.environment())
    wait_until(lambda: agent.scrape().select(MEMORY, k8s_pod_uid=POD), "the process")

    process.exit()
    series = agent.scrape()
    assert (
        series.one(MEMORY, rigwatch_owner="unknown", rigwatch_reason="exited", process_state="unknown") == MIB
    )
    assert not series.names() & {"process_uptime_seconds", "rigwatch_pod_gpu_memory_usage_bytes"}

    successor = TreeProcess(node.root, 700, cgroup=pod_cgroup(OTHER_POD), start_ticks=200_000)
    labels = labels_of(agent.scrape(), 700)
    assert (labels["rigwatch_reason"], labels.get("k8s_pod_uid")) == ("pid_reused", None)

    successor.open(5, "/dev/nvidia0")
    series = agent.scrape()
    assert labels_of(series, 700)["k8s_pod_uid"] == OTHER_POD
    assert series.one("rigwatch_series_dropped") == 0


def test_a_process_that_is_moved_follows_its_cgroup(node, serve):
    process = TreeProcess(node.root, 700)
    node.gpus[0].set(compute_processes=[[700, MIB]])
    agent = serve("--root", node.root, environment=node.environment())
    wait_until(lambda: agent.scrape().select(MEMORY, process_owner="1000"), "the process")
    process.move("/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_batch/user")
    labels = labels_of(agent.scrape(), 700)
    assert labels["rigwatch_slurm_job_opaque_id"] == "sEKNKTV3WPV500"
    assert "rigwatch_slurm_job_id" not in labels


def test_the_owners_past_the_cap_are_one_series(node):
    pids = [TreeProcess(node.root, 700 + i, cgroup=job_cgroup(i), start_ticks=9 - i).pid for i in range(5)]
    node.gpus[0].set(compute_processes=[[pid, MIB] for pid in pids])
    series = dump_of(node, RIGWATCH_PROCESS_MAX_OWNERS="2")
    assert by_pid(series) == {"704": MIB, "703": MIB, None: 3 * MIB}
    assert series.one("rigwatch_job_gpu_memory_usage_bytes", otel_metric_overflow="true") == 3 * MIB
    assert len(series.select("rigwatch_job_energy_joules_total")) == 3


def test_more_processes_than_a_gpu_may_list_are_said_to_be_left_out(node):
    node.gpus[0].set(compute_processes=[[pid, MIB] for pid in range(1000, 1600)])
    series = dump_of(node)
    assert len(series.select(MEMORY)) == 512
    assert "88 processes past the limit of 512" in series.source("gpu")[1]
    assert series.one("hw_status", hw_state="ok") == 1


def test_a_command_line_that_cannot_be_read_costs_only_itself(node, serve):
    stuck, _ = TreeProcess(node.root, 700), TreeProcess(node.root, 701)
    pipe = stuck.folder / "cmdline"
    pipe.unlink()
    os.mkfifo(pipe)
    node.gpus[0].set(compute_processes=[[700, MIB], [701, MIB]])
    agent = serve("--root", node.root, environment=node.environment())
    wait_until(lambda: agent.scrape().select(MEMORY, process_command_line="python3"), "the other process")
    series = agent.scrape()
    assert labels_of(series, 700)["process_executable_name"] == "python3"
    assert series.source("process") == ("stuck", f"{pipe}: no answer by the deadline")
    pipe.write_text("late\0")
    wait_until(lambda: agent.scrape().select(MEMORY, process_command_line="late"), "the late answer")


def test_a_real_process_keeps_its_command_line_as_a_zombie(live_node, serve, spawn):
    child = spawn("sleep", "601")
    live_node.gpus[0].set(compute_processes=[[child.pid, MIB]])
    agent = serve("--root", live_node.root, environment=live_node.environment())
    wait_until(lambda: agent.scrape().select(MEMORY, process_command_line="sleep 601"), "the process")
    assert 0 <= agent.scrape().one("process_uptime_seconds", process_owner_userid=str(os.getuid())) < 120
    child.kill()
    wait_until(
        lambda: agent.scrape().select(MEMORY, process_state="zombie", process_command_line="sleep 601"),
        "a zombie",
    )


def test_in_another_pid_namespace_no_pid_is_looked_up(live_node):
    live_node.gpus[0].set(compute_processes=[[1, MIB]])
    inside = unshare("--pid", "--fork", "--mount-proc")
    series = dump("--root", live_node.root, environment=live_node.environment(), prefix=inside)
    labels = labels_of(series, 1)
    assert (labels["rigwatch_reason"], labels.get("process_executable_name")) == ("pid_namespace", None)
    assert series.one("hw_gpu_memory_usage_bytes") > 0
    assert "hostPID" in series.source("process")[1]

    # With the host's /proc mounted in, its own namespace does not matter.
    series = dump(
        "--root", live_node.root, environment=live_node.environment(), prefix=unshare("--pid", "--fork")
    )
    assert labels_of(series, 1)["process_executable_name"] == Path("/proc/1/comm").read_text().strip()


def test_a_process_that_proc_hides_has_not_exited(live_node):
    require(os.geteuid() == 0, "root, to mount procfs")
    (live_node.root / "proc").unlink()
    (live_node.root / "proc").mkdir()
    live_node.gpus[0].set(compute_processes=[[os.getpid(), MIB]])
    script = 'mount -t proc -o hidepid=2,gid=4242 proc "$0" && exec setpriv --bounding-set=-all "$@"'
    hidden = [*unshare("--mount"), "sh", "-c", script, live_node.root / "proc"]
    series = dump("--root", live_node.root, environment=live_node.environment(), prefix=hidden)
    assert series.one(MEMORY, rigwatch_reason="denied") == MIB
    assert series.source("process")[0] == "denied"


def test_real_processes_that_come_and_go_mid_read(live_node, serve, spawn):
    script = "import os\nwhile True:\n    print(os.fork() or os._exit(0), flush=True)\n    os.wait()"
    churn = spawn(sys.executable, "-c", script, stdout=subprocess.PIPE)
    agent = serve("--root", live_node.root, environment=live_node.environment())
    wait_until(lambda: agent.scrape().select("hw_power_watts"), "the GPU")
    for _ in range(30):
        newest = int(os.read(churn.stdout.fileno(), 1 << 20).split()[-1])
        live_node.gpus[0].set(compute_processes=[[pid, MIB] for pid in range(newest, newest + 40)])
        series = agent.scrape()
        assert (series.total(MEMORY), series.one("rigwatch_series_dropped")) == (40 * MIB, 0)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"RIGWATCH_KUBERNETES_POD_LABELS": "a.b,a/b"}, "would be one label"),
        ({"RIGWATCH_KUBERNETES_POD_LABELS": 'a"b'}, "is not the key of a label"),
        ({"RIGWATCH_KUBERNETES_API_SERVER": "http://127.0.0.1:1"}, "needs the name of this node"),
        ({"RIGWATCH_KUBERNETES_API_SERVER": "http://127.0.0.1:1", "NODE_NAME": "a&b"}, "needs the name"),
        ({"OPENLIT_K8S_POD_LOOKUP": "true", "NODE_NAME": "a"}, "kubernetes.api_server must be set"),
        ({"RIGWATCH_PROCESS_MAX_OWNERS": "0"}, "RIGWATCH_PROCESS_MAX_OWNERS"),
    ],
)
def test_bad_settings_are_refused(variables, message):
    result = run("dump", "--sources", "load", environment=variables)
    assert result.returncode == 2
    assert message in result.stderr
