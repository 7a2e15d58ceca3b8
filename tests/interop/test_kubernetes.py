"""Who owns a GPU's processes, by real cgroups, a real API server and the kubelet's published API."""

import contextlib
import time
import uuid

import pytest
from harness.cgroups import (
    Cgroups,
    docker_cgroupfs,
    docker_systemd,
    kubernetes_cgroupfs,
    kubernetes_systemd,
    slurm,
)
from harness.kubernetes import NODE, RBAC_API, ApiServer, Kubelet, Pod, container_id, replace_file
from harness.machine import wait_until
from harness.nvidia import MIB, NvidiaNode

MEMORY = "process_gpu_memory_usage_bytes"
UTILIZATION = "process_gpu_utilization_ratio"
DCGM_ROUTE = "/exporters/dcgm/metrics"
NAMES = ("k8s_namespace_name", "k8s_pod_name", "k8s_container_name")
NAMELESS = (None, None, None)


@pytest.fixture(scope="module")
def api_server(tmp_path_factory):
    with contextlib.closing(ApiServer(tmp_path_factory.mktemp("kubernetes"))) as server:
        yield server


@pytest.fixture
def api(api_server):
    yield api_server
    api_server.delete_pods()


@pytest.fixture
def token_file(api, tmp_path):
    replace_file(tmp_path / "token", api.token)
    return tmp_path / "token"


@pytest.fixture
def with_api(api, token_file):
    return api.variables(token_file) | {"OPENLIT_K8S_POD_LOOKUP": "true"}


@pytest.fixture
def kubelet(spawn, peers, tmp_path):
    return Kubelet(spawn, peers / "kubelet", tmp_path)


@pytest.fixture
def with_kubelet(kubelet):
    return {"POD_RESOURCES_SOCKET": str(kubelet.socket), "OPENLIT_K8S_POD_RESOURCES": "true"}


@pytest.fixture
def cgroups():
    with contextlib.closing(Cgroups()) as own:
        yield own


@pytest.fixture
def run_in(cgroups):
    def run(pod, container="main", shape=kubernetes_systemd):
        return cgroups.run(shape(pod.uid, pod.container_ids[container]))

    return run


@pytest.fixture
def node(tmp_path):
    """Stand-in GPUs beside this machine's own processes."""
    node = NvidiaNode(tmp_path / "machine", gpus=3)
    (node.root / "proc").rmdir()
    (node.root / "proc").symlink_to("/proc")
    return node


@pytest.fixture
def watch(serve, node, tmp_path, dead_port):
    """Starts an agent. A lookup that the test does not ask for is off, and points at nothing."""
    no_lookups = {
        "K8S_NODE_NAME": NODE,
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(dead_port.port),
        "OPENLIT_K8S_POD_LOOKUP": "false",
        "OPENLIT_K8S_POD_RESOURCES": "false",
        "POD_RESOURCES_SOCKET": str(tmp_path / "absent.sock"),
        "RIGWATCH_KUBERNETES_CA_FILE": str(tmp_path / "absent.pem"),
        "RIGWATCH_KUBERNETES_TOKEN_FILE": str(tmp_path / "absent.token"),
    }

    def start(lookups=None, **variables):
        environment = node.environment() | no_lookups | (lookups or {}) | variables
        return serve("--root", node.root, environment=environment)

    return start


def local_pod(namespace, name):
    """A pod that no API server knows."""
    return Pod(namespace, name, str(uuid.uuid4()), {"main": container_id()})


def load(gpu, *processes):
    """Each process is a pid, its MiB of memory and its percentage of the SMs."""
    gpu.set(
        compute_processes=[[pid, mib * MIB] for pid, mib, _ in processes],
        process_utilization=[[pid, sm, 0, 0, 0] for pid, _, sm in processes],
    )


def labels_of(series, pid):
    found = series.select(MEMORY, process_pid=str(pid))
    assert len(found) <= 1, found
    return found[0][0] if found else {}


def names_of(series, pid):
    return tuple(map(labels_of(series, pid).get, NAMES))


def dcgm_owner(series, gpu):
    found = series.select("DCGM_FI_DEV_GPU_UTIL", UUID=gpu.uuid)
    assert len(found) <= 1, found
    return tuple(map((found[0][0] if found else {}).get, ("namespace", "pod", "container")))


def scrape_when(agent, holds, what, route="/metrics"):
    return wait_until(lambda: holds(series := agent.scrape(route)) and series, what)


def scrape_with(agent, label, *pids):
    def have_it(series):
        return all(label in labels_of(series, pid) for pid in pids)

    return scrape_when(agent, have_it, f"{label} on the processes {pids}")


def scrape_when_named(agent, *pids):
    return scrape_with(agent, "k8s_pod_name", *pids)


def scrape_when_state(agent, state):
    return scrape_when(agent, lambda series: series.source("process")[0] == state, f"the state {state}")


def assert_measured_but_unknown(series, pid, pod, mib):
    labels = {"process_pid": str(pid), "k8s_pod_uid": pod.uid, "rigwatch_owner": "unknown"}
    assert series.one(MEMORY, **labels) == mib * MIB
    assert names_of(series, pid) == NAMELESS


def burn(agent, gpu, pids):
    """Draws 500 W. Returns the joules of about a second, and a function for an owner's part of them."""
    last = time.monotonic()

    def step():
        nonlocal last
        time.sleep(0.3)
        seconds, last = time.monotonic() - last, time.monotonic()
        gpu.set(total_energy_mj=int(gpu.get("total_energy_mj")) + round(500_000 * seconds))
        return agent.scrape()

    def joules(series, level, **labels):
        found = series.select(
            f"rigwatch_{level}_energy_joules_total", hw_type="gpu", hw_id=gpu.uuid, **labels
        )
        return sum(value for _, value in found)

    def step_with_shares():
        series = step()
        return all(joules(series, "process", process_pid=str(pid)) for pid in pids) and series

    before = wait_until(step_with_shares, "each process to have a share of the energy")
    start_mj = int(gpu.get("total_energy_mj"))
    after = [step() for _ in range(3)][-1]

    def share(level, **labels):
        return joules(after, level, **labels) - joules(before, level, **labels)

    return (int(gpu.get("total_energy_mj")) - start_mj) / 1000, share


def about(joules):
    return pytest.approx(joules, abs=0.01)


def test_each_process_on_a_shared_gpu_has_its_own_pod(
    api, kubelet, with_api, with_kubelet, node, run_in, watch
):
    gpu = node.gpus[0]
    trainer = api.create_pod(
        "research",
        "trainer",
        containers=("proxy", "train"),
        labels={"team": "vision", "app.kubernetes.io/name": "resnet", "unchosen": "private"},
    )
    server = api.create_pod("serving", "llm", labels={"team": "chat"})
    kubelet.allocate((trainer, f"{gpu.uuid}::0"), (server, f"{gpu.uuid}::1"))
    training, serving = run_in(trainer, "train"), run_in(server, shape=kubernetes_cgroupfs)
    load(gpu, (training, 3000, 60), (serving, 500, 20))
    agent = watch(with_api | with_kubelet, RIGWATCH_KUBERNETES_POD_LABELS="team,app.kubernetes.io/name")
    scrape_when_named(agent, training, serving)
    series = scrape_when(agent, lambda series: UTILIZATION in series.names(), "utilization")

    for pid, pod, container, mib, ratio, chosen in [
        (training, trainer, "train", 3000, 0.6, {"team": "vision", "app_kubernetes_io_name": "resnet"}),
        (serving, server, "main", 500, 0.2, {"team": "chat"}),
    ]:
        owner = {
            "container_id": pod.container_ids[container],
            "k8s_pod_uid": pod.uid,
            "k8s_pod_name": pod.name,
            "k8s_namespace_name": pod.namespace,
            "k8s_container_name": container,
            **{f"k8s_pod_label_{key}": value for key, value in chosen.items()},
        }
        labels = {"process_pid": str(pid), "hw_id": gpu.uuid, **owner}
        assert series.one(MEMORY, **labels) == mib * MIB
        assert pytest.approx(ratio) in [value for _, value in series.select(UTILIZATION, **labels)]
        others = labels_of(series, pid).keys() - owner.keys()
        assert not [key for key in others if key.startswith(("k8s_pod_label_", "rigwatch_owner"))]
    assert b"unchosen" not in agent.get("/metrics").body
    assert series.source("process")[0] == "ok"


def test_a_process_is_not_given_to_the_pod_that_was_allocated_its_gpu(
    api, kubelet, with_api, with_kubelet, node, run_in, watch
):
    gpu = node.gpus[0]
    owner, guest = api.create_pod("research", "owner"), api.create_pod("serving", "guest")
    kubelet.allocate((owner, gpu.uuid))
    owners, guests = run_in(owner), run_in(guest)
    agent = watch(with_api | with_kubelet)
    scrape_when(agent, lambda series: dcgm_owner(series, gpu) != NAMELESS, "the kubelet", DCGM_ROUTE)
    load(gpu, (owners, 100, 10), (guests, 200, 10))
    assert dcgm_owner(agent.scrape(DCGM_ROUTE), gpu) == NAMELESS, (
        "the GPU's figures are now those of two pods"
    )
    series = scrape_when_named(agent, owners, guests)
    assert names_of(series, owners) == ("research", "owner", "main")
    assert names_of(series, guests) == ("serving", "guest", "main")


def test_a_pod_on_another_node_is_not_used(api, with_api, node, run_in, watch):
    near, far = api.create_pod("research", "near"), api.create_pod("research", "far", node="gpu-node-2")
    nears, fars = run_in(near), run_in(far)
    load(node.gpus[0], (nears, 100, 10), (fars, 200, 10))
    assert_measured_but_unknown(scrape_when_named(watch(with_api), nears), fars, far, 200)


def test_the_example_role_allows_listing_pods_and_nothing_else(api):
    pod = api.create_pod("research", "trainer")
    everyones = api.rules(api.create_account("baseline"))
    assert [rule for rule in api.rules(api.token) if rule not in everyones] == [
        {"verbs": ["list"], "apiGroups": [""], "resources": ["pods"]}
    ]
    listed = api.call("GET", f"/api/v1/pods?fieldSelector=spec.nodeName={NODE}", token=api.token)
    assert [item["metadata"]["uid"] for item in listed["items"]] == [pod.uid]
    for method, path in [
        ("GET", pod.path),
        ("GET", f"{pod.path}/log"),
        ("DELETE", pod.path),
        ("GET", "/api/v1/pods?watch=true&timeoutSeconds=1"),
        ("GET", "/api/v1/secrets"),
        ("GET", "/api/v1/nodes"),
        ("GET", f"{RBAC_API}/clusterroles"),
    ]:
        assert api.request(method, path, token=api.token)[0] == 403, (method, path)


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_token_costs_only_the_names(api, with_api, token_file, node, run_in, watch, status):
    token = api.create_account("roleless") if status == 403 else "never-issued"
    assert api.request("GET", "/api/v1/pods", token=token)[0] == status
    replace_file(token_file, token)
    pod = api.create_pod("research", "trainer")
    pid = run_in(pod)
    load(node.gpus[0], (pid, 3000, 60))
    agent = watch(with_api)
    scrape_with(agent, "process_pid", pid)
    series = scrape_when_state(agent, "denied")
    assert_measured_but_unknown(series, pid, pod, 3000)
    assert series.select("hw_power_watts", hw_id=node.gpus[0].uuid)
    assert token not in agent.log() + agent.get("/metrics").body.decode()

    replace_file(token_file, api.token)
    assert "rigwatch_owner" not in labels_of(scrape_when_named(agent, pid), pid)
    scrape_when_state(agent, "ok")


def test_a_rotated_token_is_picked_up(api, with_api, token_file, node, run_in, watch):
    # The old token is another account's, because the server goes on accepting a revoked one for 10 s.
    old_token = api.create_account("outgoing")
    api.grant_role("outgoing")
    wait_until(lambda: api.may_list_pods(old_token), "the role to be granted")
    replace_file(token_file, old_token)
    first = run_in(api.create_pod("research", "first"))
    load(node.gpus[0], (first, 100, 10))
    agent = watch(with_api)
    scrape_when_named(agent, first)

    replace_file(token_file, api.token)
    api.revoke_role("outgoing")
    wait_until(lambda: not api.may_list_pods(old_token), "the role to be revoked")
    second = run_in(api.create_pod("research", "second"))
    load(node.gpus[0], (first, 100, 10), (second, 200, 10))
    assert names_of(scrape_when_named(agent, second), second) == ("research", "second", "main")


def test_a_server_that_another_authority_signed_is_refused(api, with_api, authority, node, run_in, watch):
    pod = api.create_pod("research", "trainer")
    pid = run_in(pod)
    load(node.gpus[0], (pid, 3000, 60))
    agent = watch(with_api, RIGWATCH_KUBERNETES_CA_FILE=authority.certificate)
    scrape_with(agent, "process_pid", pid)
    assert_measured_but_unknown(scrape_when_state(agent, "failed"), pid, pod, 3000)


def test_a_stopped_server_delays_no_scrape_and_known_names_stay(api, with_api, node, run_in, watch):
    # Until it is scheduled, no list of this node's pods has the late one.
    late_pod = api.create_pod("research", "late", node=None)
    early, late = run_in(api.create_pod("research", "early")), run_in(late_pod)
    load(node.gpus[0], (early, 100, 10))
    agent = watch(with_api)
    scrape_when_named(agent, early)

    with api.stopped():
        load(node.gpus[0], (early, 100, 10), (late, 200, 10))
        until = time.monotonic() + 4
        while (started := time.monotonic()) < until:
            series = agent.scrape()
            assert time.monotonic() - started < 1.5
            assert names_of(series, early) == ("research", "early", "main")
            time.sleep(0.1)
        assert_measured_but_unknown(series, late, late_pod, 200)

    api.schedule(late_pod)
    assert names_of(scrape_when_named(agent, late), late) == ("research", "late", "main")


def test_the_kubelet_alone_names_only_the_pod_of_a_gpu_with_one_owner(
    kubelet, with_kubelet, node, cgroups, run_in, watch
):
    whole, shared, _ = node.gpus
    sole, left, right = (local_pod("research", name) for name in ("sole", "left", "right"))
    kubelet.allocate((sole, whole.uuid), (left, f"{shared.uuid}::0"), (right, f"{shared.uuid}::1"))
    soles, lefts, rights = run_in(sole), run_in(left), run_in(right)
    hosts = cgroups.run("system.slice/display.service")
    load(whole, (soles, 100, 10), (hosts, 200, 10))
    load(shared, (lefts, 300, 10), (rights, 400, 10))
    agent = watch(with_kubelet)
    scrape_with(agent, "process_pid", soles, hosts, lefts, rights)
    series = scrape_when_named(agent, soles)

    assert names_of(series, soles) == ("research", "sole", "main")
    assert series.one(MEMORY, process_pid=str(hosts)) == 200 * MIB
    assert names_of(series, hosts) == NAMELESS
    assert "k8s_pod_uid" not in labels_of(series, hosts)
    assert_measured_but_unknown(series, lefts, left, 300)
    assert_measured_but_unknown(series, rights, right, 400)


def test_dcgm_series_name_the_pod_of_a_gpu_with_one_owner(kubelet, with_kubelet, node, watch):
    whole, shared, free = node.gpus
    sole, left, right = (local_pod("research", name) for name in ("sole", "left", "right"))
    kubelet.allocate((sole, whole.uuid), (left, f"{shared.uuid}::0"), (right, f"{shared.uuid}::1"))
    agent = watch(with_kubelet)

    def owners_once_named(gpu):
        def is_ready(series):
            return len(series.select("DCGM_FI_DEV_GPU_UTIL")) == 3 and dcgm_owner(series, gpu) != NAMELESS

        series = scrape_when(agent, is_ready, f"{gpu.uuid} to have a pod", DCGM_ROUTE)
        return [dcgm_owner(series, each) for each in (whole, shared, free)]

    assert owners_once_named(whole) == [("research", "sole", "main"), NAMELESS, NAMELESS]
    kubelet.allocate((right, f"{shared.uuid}::1"))
    assert owners_once_named(shared) == [NAMELESS, ("research", "right", "main"), NAMELESS]


def test_containers_and_pods_add_up_their_processes(api, with_api, node, run_in, watch):
    gpu = node.gpus[0]
    trainer = api.create_pod("research", "trainer", containers=("train", "evaluate"))
    server = api.create_pod("serving", "llm")
    pids = [run_in(trainer, "train"), run_in(trainer, "train"), run_in(trainer, "evaluate"), run_in(server)]
    load(gpu, *zip(pids, (4000, 2000, 1000, 500), (40, 25, 15, 7), strict=True))
    agent = watch(with_api)
    series = scrape_when_named(agent, *pids)
    measured, share = burn(agent, gpu, pids)

    joules = [share("process", process_pid=str(pid)) for pid in pids]
    assert joules[0] > joules[1] > joules[2] > joules[3] > 0
    assert measured / 2 < sum(joules) <= measured + 0.01
    train = {"container_id": trainer.container_ids["train"], "k8s_container_name": "train"}
    evaluate = {"container_id": trainer.container_ids["evaluate"], "k8s_container_name": "evaluate"}
    for level, labels, mib, expected in [
        ("container", train, 6000, sum(joules[:2])),
        ("container", evaluate, 1000, joules[2]),
        ("container", {"container_id": server.container_ids["main"]}, 500, joules[3]),
        ("pod", {"k8s_pod_uid": trainer.uid, "k8s_pod_name": "trainer"}, 7000, sum(joules[:3])),
        ("pod", {"k8s_pod_uid": server.uid, "k8s_namespace_name": "serving"}, 500, joules[3]),
    ]:
        assert series.one(f"rigwatch_{level}_gpu_memory_usage_bytes", **labels) == mib * MIB, labels
        assert share(level, **labels) == about(expected), labels


@pytest.mark.parametrize("shape", [docker_cgroupfs, docker_systemd])
def test_a_docker_container_has_an_id_and_no_pod(node, cgroups, watch, shape):
    its_id = container_id()
    pid = cgroups.run(shape(its_id))
    load(node.gpus[0], (pid, 700, 30))
    series = scrape_with(watch(), "container_id", pid)
    assert series.one(MEMORY, process_pid=str(pid), container_id=its_id) == 700 * MIB
    assert series.one("rigwatch_container_gpu_memory_usage_bytes", container_id=its_id) == 700 * MIB
    assert not labels_of(series, pid).keys() & {"k8s_pod_uid", "rigwatch_owner", *NAMES}
    assert "rigwatch_pod_gpu_memory_usage_bytes" not in series.names()


def test_slurm_jobs_add_up_their_steps(node, cgroups, watch):
    gpu = node.gpus[0]
    pids = [cgroups.run(slurm(4211, "batch")), cgroups.run(slurm(4211, 0)), cgroups.run(slurm(4212, 0))]
    load(gpu, *zip(pids, (4000, 2000, 1000), (45, 30, 12), strict=True))
    agent = watch()
    series = scrape_with(agent, "rigwatch_slurm_job_id", *pids)
    assert [labels_of(series, pid)["rigwatch_slurm_job_id"] for pid in pids] == ["4211", "4211", "4212"]
    measured, share = burn(agent, gpu, pids)

    joules = [share("process", process_pid=str(pid)) for pid in pids]
    assert measured / 2 < sum(joules) <= measured + 0.01
    for job, mib, expected in [("4211", 6000, sum(joules[:2])), ("4212", 1000, joules[2])]:
        assert series.one("rigwatch_job_gpu_memory_usage_bytes", rigwatch_slurm_job_id=job) == mib * MIB
        assert share("job", rigwatch_slurm_job_id=job) == about(expected)
