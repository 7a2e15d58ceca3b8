"""Processes, RAPL zones and DRM cards in a tree of plain files."""

import shutil

from harness.nvidia import write

POD = "0b5f1a52-7c1e-4d0a-9f3b-2f6a1c9e8d41"
OTHER_POD = "9d2c4e60-11aa-4bb2-8cc3-5dd4ee5ff607"
CONTAINER = "a1" * 32
OTHER_CONTAINER = "b2" * 32
UPTIME_SECONDS = 5000
MEMORY = "process_gpu_memory_usage_bytes"
BUSY = "process_gpu_utilization_ratio"


def by_pid(series, metric=MEMORY, **labels):
    return {has.get("process_pid"): value for has, value in series.select(metric, **labels)}


def pod_cgroup(uid=POD, container=CONTAINER):
    slices = f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid.replace('-', '_')}.slice"
    return f"/{slices}/cri-containerd-{container}.scope"


def job_cgroup(job):
    return f"/system.slice/slurmstepd.scope/job_{job}/step_0/user/task_0"


def put(path, contents):
    """No reader sees half of the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    draft.replace(path)


class TreeProcess:
    def __init__(self, root, pid, name="python3", arguments=None, cgroup="/user.slice", uid=1000, **stat):
        self.pid = pid
        self.folder = root / "proc" / str(pid)
        self.name = name if isinstance(name, bytes) else name.encode()
        self._stat = {"state": "S", "parent": 1, "ticks": 0, "start_ticks": 100_000}
        words = [self.name] if arguments is None else arguments
        put(root / "proc/uptime", f"{UPTIME_SECONDS}.00 1.00\n")
        put(
            self.folder / "cmdline",
            b"".join((w if isinstance(w, bytes) else w.encode()) + b"\0" for w in words),
        )
        put(self.folder / "status", f"Name:\tx\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n")
        (self.folder / "fd").mkdir(exist_ok=True)
        self.move(cgroup)
        self.set(**stat)

    def set(self, **stat):
        self._stat |= stat
        fields = "{state} {parent} 1 1 0 -1 0 0 0 0 0 {ticks} 0 0 0 20 0 1 0 {start_ticks} 4096 1\n"
        put(self.folder / "stat", b"%d (%s) " % (self.pid, self.name) + fields.format(**self._stat).encode())

    def move(self, cgroup):
        put(self.folder / "cgroup", f"0::{cgroup}\n")

    def open(self, number, path, fdinfo="pos:\t0\n"):
        put(self.folder / f"fdinfo/{number}", fdinfo)
        link = self.folder / f"fd/{number}"
        if not link.is_symlink():
            link.symlink_to(path)

    def exit(self):
        shutil.rmtree(self.folder)


def set_cpu_time(root, busy_ticks, idle_ticks):
    put(root / "proc/stat", f"cpu0 {busy_ticks} 0 0 {idle_ticks} 0 0 0 0 0 0\nbtime 1700000000\n")


class RaplZone:
    def __init__(self, root, folder, name, range_uj=262_143_328_850, start_uj=1_000_000):
        self.folder = root / "sys/class/powercap" / folder
        self.range_uj = range_uj
        self._raw_uj = start_uj
        write(self.folder, {"name": name, "max_energy_range_uj": range_uj, "energy_uj": start_uj})

    def use(self, joules):
        self._raw_uj = (self._raw_uj + round(joules * 1e6)) % self.range_uj
        write(self.folder / "energy_uj", self._raw_uj)


def add_drm_card(root, address, driver, files):
    folder = root / "sys/bus/pci/devices" / address
    vendor = "0x1002" if driver == "amdgpu" else "0x8086"
    write(folder, {"class": "0x030000", "vendor": vendor, "drm/renderD128": {}, **files})
    (folder / "driver").symlink_to(f"../../drivers/{driver}")
    return folder
