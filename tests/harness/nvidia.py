"""Nodes for the stand-in libnvidia-ml.so.1. docs/stand-ins.md names the files that values stand for."""

import os
import shutil
import threading
from pathlib import Path
from typing import NamedTuple

from harness.machine import BUILD

STANDINS = BUILD / "lib/standins"
MIB = 1 << 20

NOT_SUPPORTED = 3
NO_PERMISSION = 4
DRIVER_NOT_LOADED = 9
GPU_IS_LOST = 15
RESET_REQUIRED = 16
LIB_RM_VERSION_MISMATCH = 18
UNKNOWN = 999
HANG = "hang"
CRASH = "crash"

PROCESS_LISTS = {"compute_processes": [], "graphics_processes": [], "mps_processes": []}
GPM = {
    "graphics_pct": 91.5,
    "sm_pct": 84.25,
    "sm_occupancy_pct": 38.5,
    "integer_pct": 4.5,
    "tensor_pct": 52.75,
    "dram_pct": 41.25,
    "fp64_pct": 0.5,
    "fp32_pct": 12.5,
    "fp16_pct": 6.25,
    "pcie_tx_mib_per_s": 120,
    "pcie_rx_mib_per_s": 940,
    "nvlink_tx_mib_per_s": 21_000,
    "nvlink_rx_mib_per_s": 22_000,
}
NVLINK_COUNT = 18
NVLINK = {
    "active": 1,
    "data_tx_kib": 1_000_000,
    "data_rx_kib": 2_000_000,
    "raw_tx_kib": 1_100_000,
    "raw_rx_kib": 2_200_000,
}
# A healthy H100 SXM under load. It has no fan. Readings differ, so that a mix-up shows.
H100 = {
    "name": "NVIDIA H100 80GB HBM3",
    "vbios_version": "96.00.99.00.01",
    "pci_device_id": 0x233010DE,
    "pci_subsystem_id": 0x16C110DE,
    "compute_capability_major": 9,
    "compute_capability_minor": 0,
    "core_count": 16_896,
    "utilization_gpu_pct": 87,
    "utilization_memory_pct": 43,
    "utilization_encoder_pct": 0,
    "utilization_decoder_pct": 5,
    "memory_total_bytes": 81_559 * MIB,
    "memory_reserved_bytes": 480 * MIB,
    "memory_used_bytes": 40_960 * MIB,
    "bar1_total_bytes": 131_072 * MIB,
    "bar1_used_bytes": 4 * MIB,
    "temperature_gpu_c": 61,
    "temperature_memory_c": 68,
    "power_draw_mw": 512_345,
    "power_instant_mw": 520_500,
    "power_limit_mw": 700_000,
    "power_min_limit_mw": 200_000,
    "power_max_limit_mw": 700_000,
    "power_default_limit_mw": 700_000,
    "enforced_power_limit_mw": 700_000,
    "total_energy_mj": 123_456_789_000,
    "clock_graphics_mhz": 1_965,
    "clock_sm_mhz": 1_950,
    "clock_memory_mhz": 2_619,
    "clock_video_mhz": 1_755,
    "max_clock_graphics_mhz": 1_980,
    "max_clock_sm_mhz": 1_980,
    "max_clock_memory_mhz": 2_619,
    "max_clock_video_mhz": 1_755,
    "clocks_event_reasons": 0,
    "throttled_sw_power_cap_ns": 12_000_000_000,
    "throttled_sync_boost_ns": 0,
    "throttled_sw_thermal_ns": 0,
    "throttled_hw_thermal_ns": 0,
    "throttled_hw_power_brake_ns": 0,
    "performance_state": 0,
    "persistence_mode": 1,
    "compute_mode": 0,
    "display_active": 0,
    "display_mode": 0,
    "ecc_corrected_volatile": 0,
    "ecc_uncorrected_volatile": 0,
    "ecc_corrected_lifetime": 0,
    "ecc_uncorrected_lifetime": 0,
    "remapped_rows_correctable": 0,
    "remapped_rows_uncorrectable": 0,
    "remapped_rows_pending": 0,
    "remapped_rows_failed": 0,
    "recovery_action": 0,
    "pcie_link_width": 16,
    "pcie_max_link_width": 16,
    "pcie_link_generation": 5,
    "pcie_max_link_generation": 5,
    "pcie_replays": 0,
    "pcie_replay_rollovers": 0,
    "pcie_tx_kb_per_s": 122_880,
    "pcie_rx_kb_per_s": 962_560,
    "pcie_tx_bytes": 1_000_000_000,
    "pcie_rx_bytes": 3_000_000_000,
    "nvlink_crc_flit_errors": 0,
    "nvlink_crc_data_errors": 0,
    "nvlink_replay_errors": 0,
    "nvlink_recovery_errors": 0,
    "mig_mode": 0,
    "max_mig_devices": 7,
    "supported_event_types": 0xC11F,
    "process_utilization": [],
    **PROCESS_LISTS,
    "gpm": GPM,
    **{f"nvlink{link}": NVLINK for link in range(NVLINK_COUNT)},
}
LOST_TO_MIG = [
    *(f"utilization_{engine}_pct" for engine in ("gpu", "memory", "encoder", "decoder")),
    "process_utilization",
    "core_count",
]


def error(code):
    """A value that makes only its own reading fail."""
    return f"error {code}"


def write(path, value):
    """A dict is a folder to merge, a list has a row a line, and None removes. No reader sees half a file."""
    if value is None:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    elif isinstance(value, dict):
        path.mkdir(parents=True, exist_ok=True)
        for name, inner in value.items():
            write(path / name, inner)
    else:
        rows = value if isinstance(value, list) else [[value]]
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{threading.get_native_id()}")
        draft.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
        draft.replace(path)


def write_whole(path, values):
    """Makes a folder appear with all its files."""
    draft = path.with_name(f".{path.name}")
    write(draft, values)
    draft.rename(path)


class Call(NamedTuple):
    function: str
    gpu: int | None
    cpu_ns: int


class State:
    """A folder of values: the library's, a GPU's or a MIG device's."""

    def __init__(self, folder):
        self.folder = folder

    def set(self, **values):
        write(self.folder, values)

    def get(self, name):
        return (self.folder / name).read_text().strip()


class FaultyState(State):
    def fault(self, what, function="all"):
        """`what` is a return code, HANG or CRASH; `function` is a symbol, with its version suffix."""
        write(self.folder / "faults" / function, what)

    def clear_faults(self):
        write(self.folder / "faults", None)


class Gpu(FaultyState):
    def __init__(self, folder, pci_folder):
        super().__init__(folder)
        self.pci_folder = pci_folder
        self.address = pci_folder.name
        self.migs = []

    @property
    def uuid(self):
        return self.get("uuid")

    def lose(self, lost=True):
        self.set(lost=1 if lost else None)

    def leave_bus(self):
        self.lose()
        write(self.pci_folder, None)

    def set_runtime_power(self, status, control="auto"):
        write(self.pci_folder / "power", {"control": control, "runtime_status": status})

    def xid(self, code, *instance_ids):
        with (self.folder / "xids").open("a") as file:
            file.write(" ".join(map(str, [code, *instance_ids])) + "\n")

    def add_mig(self, slices=1, slot=None, defaults=True, **values):
        """Turns MIG on, which takes away the readings that it does on a real GPU."""
        slot = len(self.migs) if slot is None else slot
        typical = {
            "name": f"{self.get('name')} MIG {slices}g.{slices * 10}gb",
            "uuid": f"MIG-{self.uuid[4:-4]}{slot + 1:04x}",
            "gpu_instance_id": slot + 1,
            "compute_instance_id": 0,
            "gpu_instance_slices": slices,
            "compute_instance_slices": slices,
            "multiprocessor_count": 16 * slices,
            "copy_engine_count": slices,
            "decoder_count": slices,
            "jpeg_count": slices,
            "memory_total_bytes": 9_984 * MIB * slices,
            "memory_used_bytes": 1_024 * MIB * (slot + 1),
            "bar1_total_bytes": 6_184 * MIB * slices,
            "bar1_used_bytes": 0,
            "gpm": GPM if (self.folder / "gpm").exists() else None,
            **PROCESS_LISTS,
        }
        self.migs.append(State(self.folder / f"mig{slot}"))
        write_whole(self.migs[-1].folder, {**(typical if defaults else {}), **values})
        self.set(mig_mode=1, **dict.fromkeys(LOST_TO_MIG))
        return self.migs[-1]


class NvidiaNode(FaultyState):
    """A tree for `--root` and RIGWATCH_SIM_NODE. Keywords override the values of every GPU."""

    def __init__(self, root, gpus=1, driver_version="580.95.05", **values):
        self.root = Path(root)
        super().__init__(self.root / "state/nvml")
        self.gpus = []
        write(
            self.root, {"proc": {}, "dev/nvidiactl": [], "sys/bus/pci": {"devices": {}, "drivers/nvidia": {}}}
        )
        self.set(
            driver_version=driver_version, nvml_version=f"13.{driver_version}", cuda_driver_version=13_000
        )
        for _ in range(gpus):
            self.add_gpu(**values)

    def add_gpu(self, model=H100, **values):
        index = len(self.gpus)
        identity = {
            "uuid": f"GPU-{index + 1:08x}-5e1f-4c0d-9a7b-0123456789ab",
            "pci_bus_id": f"0000:{0x1A + 3 * index:02x}:00.0",
            "minor_number": index,
            "serial": 1_650_000_000_000 + index,
        }
        values = {**identity, **model, **values}
        pci_folder = self.root / "sys/bus/pci/devices" / values["pci_bus_id"]
        pci_files = {
            "vendor": "0x10de",
            "device": f"0x{values.get('pci_device_id', 0) >> 16:04x}",
            "class": "0x030200",
            "power": {"runtime_status": "active", "control": "on"},
        }
        write_whole(pci_folder, pci_files)
        (pci_folder / "driver").symlink_to("../../drivers/nvidia")
        self.gpus.append(Gpu(self.folder / f"gpu{index}", pci_folder))
        write_whole(self.gpus[-1].folder, values)
        return self.gpus[-1]

    def environment(self, old=False):
        """The variables with which a program finds the stand-in, or its copy that lacks newer symbols."""
        folder = STANDINS / "old" if old else STANDINS
        assert (folder / "libnvidia-ml.so.1").exists(), "build the targets standin-nvml and standin-nvml-old"
        return {"LD_LIBRARY_PATH": str(folder), "RIGWATCH_SIM_NODE": str(self.root)}

    def record_calls(self):
        """Starts the log of calls, or empties it."""
        self.set(calls=[])

    def calls(self):
        # What follows the last newline is still being written.
        lines = (self.folder / "calls").read_text().split("\n")[:-1]
        return [
            Call(function, None if gpu == "-" else int(gpu), int(cpu_ns))
            for function, gpu, cpu_ns in map(str.split, lines)
        ]

    def is_held_by(self, pid):
        """Whether the process has NVML initialised, which keeps a real GPU awake."""
        control = os.path.realpath(self.root / "dev/nvidiactl")
        try:
            return any(os.path.realpath(fd) == control for fd in Path(f"/proc/{pid}/fd").iterdir())
        except FileNotFoundError:
            return False
