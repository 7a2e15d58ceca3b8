"""Turns public captures of `nvidia-smi -q`, as XML or text, into nodes for the stand-in NVML."""

import functools
import re
import tarfile
from decimal import Decimal
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from harness.machine import BUILD, SHARED_DATA
from harness.nvidia import MIB, NOT_SUPPORTED, PROCESS_LISTS, NvidiaNode, error

ARCHIVE = SHARED_DATA / "gpu.tar.gz"
XML_CAPTURES = [
    "a100-sxm4-v12",
    "gtx-1070-ti",
    "gtx-1660-ti",
    "quadro-p400",
    "rtx-3060-v12",
    "rtx-3080-v13",
    "tesla-t4",
]
TEXT_CAPTURES = [
    "h100-80gb-hbm3-590.48.01",
    "h100-mig-590.48.01",
    "rtx-2080-super-610.57.04",
    "rtx-4080-super-595.71.05",
]
CAPTURES = XML_CAPTURES + [f"{name}:{phase}" for name in TEXT_CAPTURES for phase in ("idle", "load")]

UNITS = {"MiB": MIB, "W": 1000, "us": 1000}
WORDS = {"Disabled": 0, "Enabled": 1, "No": 0, "Yes": 1, "Default": 0, "None": 0}
QUANTITY = re.compile(r"P?(-?[\d.]+) ?(\S*)")

# Each state file, and the places where one version or form of the output has it.
TEXTS = {
    "name": "product_name",
    "uuid": "uuid gpu_uuid",
    "serial": "serial serial_number",
    "vbios_version": "vbios_version",
}
PCI_IDS = {
    "pci_device_id": "pci/pci_device_id pci/device_id",
    "pci_subsystem_id": "pci/pci_sub_system_id pci/sub_system_id",
}
MEMORY = {
    **{
        f"memory_{part}_bytes": f"fb_memory_usage/{part} shared_fb_memory_usage/{part}"
        for part in ("total", "reserved", "used", "free")
    },
    **{
        f"bar1_{part}_bytes": f"bar1_memory_usage/{part} shared_bar1_memory/{part}"
        for part in ("total", "used")
    },
}
COUNTERS = "clocks_event_reasons_counters"
NUMBERS = {
    **MEMORY,
    **{name: name for name in ("minor_number", "performance_state", "persistence_mode", "compute_mode")},
    "display_active": "display_active",
    "recovery_action": "gpu_recovery_action",
    "fan_speed_pct": "fan_speed",
    "mig_mode": "mig_mode/current_mig mig_mode/current",
    "temperature_gpu_c": "temperature/gpu_temp temperature/gpu_current_temp",
    "temperature_memory_c": "temperature/memory_temp temperature/memory_current_temp",
    "power_draw_mw": "power_readings/power_draw gpu_power_readings/power_draw"
    " gpu_power_readings/average_power_draw",
    "power_instant_mw": "gpu_power_readings/instant_power_draw gpu_power_readings/instantaneous_power_draw",
    "power_limit_mw": "power_readings/power_limit gpu_power_readings//requested_power_limit",
    "enforced_power_limit_mw": "power_readings/enforced_power_limit gpu_power_readings//current_power_limit",
    **{
        f"power_{end}_limit_mw": f"power_readings/{end}_power_limit gpu_power_readings//{end}_power_limit"
        for end in ("min", "max", "default")
    },
    **{
        f"utilization_{engine}_pct": f"utilization/{engine}_util utilization/{engine}"
        for engine in ("gpu", "memory", "encoder", "decoder")
    },
    **{
        f"{top}clock_{clock}_mhz": f"{top}clocks/{tag}_clock {top}clocks/{clock}"
        for top in ("", "max_")
        for clock, tag in {"graphics": "graphics", "sm": "sm", "memory": "mem", "video": "video"}.items()
    },
    **{
        f"throttled_{reason}_ns": f"{COUNTERS}/{COUNTERS}_{tag} {COUNTERS}/{label}"
        for reason, tag, label in [
            ("sw_power_cap", "sw_power_cap", "sw_power_capping"),
            ("sync_boost", "sync_boost", "sync_boost"),
            ("sw_thermal", "sw_therm_slowdown", "sw_thermal_slowdown"),
            ("hw_thermal", "hw_therm_slowdown", "hw_thermal_slowdown"),
            ("hw_power_brake", "hw_power_brake", "hw_power_braking"),
        ]
    },
    "remapped_rows_correctable": "remapped_rows/remapped_row_corr remapped_rows/correctable_error",
    "remapped_rows_uncorrectable": "remapped_rows/remapped_row_unc remapped_rows/uncorrectable_error",
    "remapped_rows_pending": "remapped_rows/remapped_row_pending remapped_rows/pending",
    "remapped_rows_failed": "remapped_rows/remapped_row_failure remapped_rows/remapping_failure_occurred",
    "pcie_replays": "pci/replay_counter pci/replays_since_reset",
    "pcie_replay_rollovers": "pci/replay_rollover_counter pci/replay_number_rollovers",
    "pcie_tx_kb_per_s": "pci/tx_util pci/tx_throughput",
    "pcie_rx_kb_per_s": "pci/rx_util pci/rx_throughput",
    "pcie_link_width": "pci//current_link_width pci//link_width/current",
    "pcie_max_link_width": "pci//max_link_width pci//link_width/max",
    "pcie_link_generation": "pci//current_link_gen pci//pcie_generation/current",
    "pcie_max_link_generation": "pci//max_link_gen pci//pcie_generation/max",
}
MIG_NUMBERS = {
    **MEMORY,
    "gpu_instance_id": "gpu_instance_id",
    "compute_instance_id": "compute_instance_id",
    "jpeg_count": ".//jpg_count",
    **{
        f"{part}_count": f".//{part}_count"
        for part in ("multiprocessor", "copy_engine", "encoder", "decoder", "ofa")
    },
}
# In the order of their bits.
REASONS = (
    "idle applications_clocks sw_power_cap hw_slowdown sync_boost sw_thermal hw_thermal hw_power display"
)
LIST_OF_TYPE = {"C": "compute_processes", "G": "graphics_processes", "M": "mps_processes"}


class Capture(NamedTuple):
    """`values` and each of `migs` map state files to what the capture holds. What it lacks is left out."""

    node: NvidiaNode
    driver_version: str | None
    values: dict
    migs: list[dict]


@functools.cache
def unpacked():
    if not ARCHIVE.exists():
        pytest.skip(f"there is no {ARCHIVE}")
    with tarfile.open(ARCHIVE) as archive:
        members = [member for member in archive if member.name.startswith("gpu/nvidia-smi-")]
        archive.extractall(BUILD / "captures", members)
    return BUILD / "captures/gpu"


def section(capture, title):
    return re.search(rf"^# {re.escape(title)}\n.*?\n#+\n(.*?)(?=^####|\Z)", capture, re.M | re.S)[1]


def parse_indented(report):
    """The text form as a tree like the XML form's, with each label in snake case."""
    root = ElementTree.Element("log")
    parents = [(-1, root)]
    for line in filter(str.strip, report.splitlines()):
        depth = len(line) - len(line.lstrip())
        label, _, value = line.partition(" : ")
        while parents[-1][0] >= depth:
            parents.pop()
        tag = "gpu" if line.startswith("GPU ") else re.sub(r"\W+", "_", label.strip().lower())
        element = ElementTree.SubElement(parents[-1][1], tag, id=label.split()[-1])
        element.text = value.strip()
        parents.append((depth, element))
    return root


def number(text):
    if text in WORDS:
        return WORDS[text]
    match = QUANTITY.fullmatch(text)
    return int(Decimal(match[1]) * UNITS.get(match[2], 1)) if match else None


def pick(element, table, parse=number):
    found = {}
    for name, paths in table.items():
        for path in paths.split():
            text = element.findtext(path, "").strip()
            if text not in ("", "N/A") and (value := parse(text)) is not None:
                found[name] = value
    return found


def clock_reasons(gpu):
    group = gpu.findall("clocks_event_reasons//") + gpu.findall("clocks_throttle_reasons//")
    active = " ".join(reason.tag for reason in group if reason.text == "Active")
    mask = sum(1 << bit for bit, word in enumerate(REASONS.split()) if word in active)
    return {"clocks_event_reasons": mask} if any("Active" in reason.text for reason in group) else {}


def ecc_totals(gpu):
    """Newer reports have no totals, so SRAM's and DRAM's counts are added up."""
    totals = {}
    for scope, tag in {"volatile": "volatile", "lifetime": "aggregate"}.items():
        for kind, word, old_tag in [
            ("corrected", "_correctable", "single_bit"),
            ("uncorrected", "_uncorrectable", "double_bit"),
        ]:
            parts = [part for part in gpu.findall(f"ecc_errors/{tag}/*") if word in part.tag]
            parts += gpu.findall(f"ecc_errors/{tag}/{old_tag}/total")
            if counts := [int(part.text) for part in parts if part.text.isdigit()]:
                totals[f"ecc_{kind}_{scope}"] = sum(counts)
    return totals


def process_lists(gpu, instance=(None, None)):
    lists = {name: [] for name in PROCESS_LISTS}
    # The text form has no element for each process, but in both forms every process has every field.
    columns = [
        "pid process_id",
        "type",
        "used_memory used_gpu_memory",
        "gpu_instance_id",
        "compute_instance_id",
    ]
    pids, types, sizes, *ids = (
        [field.text for tag in tags.split() for field in gpu.findall(f"processes//{tag}")] for tags in columns
    )
    for row, pid in enumerate(pids):
        if tuple(number(column[row]) if column else None for column in ids) == instance:
            size_bytes = number(sizes[row])
            for letter in types[row].split("+"):
                lists[LIST_OF_TYPE[letter]].append((int(pid), -1 if size_bytes is None else size_bytes))
    return lists


def gpu_values(gpu):
    return {
        "pci_bus_id": gpu.get("id")[-12:].lower(),
        **pick(gpu, TEXTS, str),
        **pick(gpu, PCI_IDS, lambda text: int(text, 16)),
        **pick(gpu, NUMBERS),
        **clock_reasons(gpu),
        **ecc_totals(gpu),
        **process_lists(gpu),
    }


def mig_values(gpu, listing):
    """Only `nvidia-smi -L` has profiles and UUIDs."""
    migs = [pick(mig, MIG_NUMBERS) for mig in gpu.iter("mig_device")]
    for mig in migs:
        mig |= process_lists(gpu, (mig["gpu_instance_id"], mig["compute_instance_id"]))
    for profile, slices, slot, uuid in re.findall(r"(MIG (\d)g\S+) +Device +(\d+): \(UUID: (\S+)\)", listing):
        migs[int(slot)] |= {
            "name": f"{gpu.findtext('product_name')} {profile}",
            "uuid": uuid,
            "gpu_instance_slices": int(slices),
            "compute_instance_slices": int(slices),
        }
    return migs


def load_capture(name, root):
    """Writes one of CAPTURES as a node with one GPU, making up any identifier that it lacks."""
    listing = links = ""
    if name in XML_CAPTURES:
        log = ElementTree.parse(unpacked() / f"nvidia-smi-xml/{name}.xml").getroot()
    else:
        folder, phase = name.split(":")
        text = (unpacked() / "nvidia-smi-text" / folder / "capture.txt").read_text()
        log = parse_indented(section(text, f"{phase} :: query (-q)"))
        listing = section(text, "capabilities :: list (-L)")
        links = section(text, "capabilities :: nvlink -s")
    driver_version = log.findtext("driver_version", "").partition(" ")[0] or None
    values = gpu_values(log.find("gpu"))
    values |= {f"nvlink{link}": {"active": 1} for link in re.findall(r"Link (\d+): [\d.]+ GB/s", links)}
    if "power_instant_mw" in values and "power_draw_mw" not in values:
        # Before Ampere there is no mean, and the plain call gives the instant's power.
        values |= {"power_draw_mw": values["power_instant_mw"], "power_average_mw": error(NOT_SUPPORTED)}
    migs = mig_values(log.find("gpu"), listing)

    node = NvidiaNode(root, gpus=0, driver_version=driver_version or "0.0")
    gpu = node.add_gpu({"serial": None, "max_mig_devices": 7 if "mig_mode" in values else None}, **values)
    for slot, mig in enumerate(migs):
        made_up = {"name": f"{values['name']} MIG", "uuid": f"MIG-{values['uuid'][4:-4]}{slot:04x}"}
        gpu.add_mig(defaults=False, **{**made_up, **mig})
    return Capture(node, driver_version, values, migs)
