"""How nvidia-ml-py reads each of the stand-in's state files, by NVIDIA's own names and constants."""

import pynvml as nv


def field(device, request):
    (entry,) = nv.nvmlDeviceGetFieldValues(device, [request])
    if entry.nvmlReturn != nv.NVML_SUCCESS:
        raise nv.NVMLError(entry.nvmlReturn)
    return entry.value.uiVal if entry.valueType == nv.NVML_VALUE_TYPE_UNSIGNED_INT else entry.value.ullVal


def call(name, *arguments, part=None):
    def read(device):
        result = getattr(nv, f"nvmlDeviceGet{name}")(device, *arguments)
        if part is None:
            return result
        return result[part] if isinstance(part, int) else getattr(result, part)

    return read


def processes(kind):
    return lambda device: [(p.pid, p.usedGpuMemory) for p in call(f"{kind}RunningProcesses")(device)]


CLOCKS = {
    "graphics": nv.NVML_CLOCK_GRAPHICS,
    "sm": nv.NVML_CLOCK_SM,
    "memory": nv.NVML_CLOCK_MEM,
    "video": nv.NVML_CLOCK_VIDEO,
}
READERS = {
    "name": call("Name"),
    "uuid": call("UUID"),
    "serial": call("Serial"),
    "minor_number": call("MinorNumber"),
    "pci_bus_id": lambda device: nv.nvmlDeviceGetPciInfo(device).busId[4:].lower(),
    "pci_device_id": call("PciInfo", part="pciDeviceId"),
    "utilization_gpu_pct": call("UtilizationRates", part="gpu"),
    "utilization_memory_pct": call("UtilizationRates", part="memory"),
    "utilization_encoder_pct": call("EncoderUtilization", part=0),
    "utilization_decoder_pct": call("DecoderUtilization", part=0),
    **{
        f"memory_{part}_bytes": call("MemoryInfo", nv.nvmlMemory_v2, part=part)
        for part in ("total", "reserved", "used", "free")
    },
    "temperature_gpu_c": call("TemperatureV", nv.NVML_TEMPERATURE_GPU),
    "fan_speed_pct": call("FanSpeed"),
    "power_draw_mw": call("PowerUsage"),
    "power_limit_mw": call("PowerManagementLimit"),
    "enforced_power_limit_mw": call("EnforcedPowerLimit"),
    "total_energy_mj": call("TotalEnergyConsumption"),
    **{f"clock_{name}_mhz": call("ClockInfo", clock) for name, clock in CLOCKS.items()},
    **{f"max_clock_{name}_mhz": call("MaxClockInfo", clock) for name, clock in CLOCKS.items()},
    "clocks_event_reasons": call("CurrentClocksEventReasons"),
    **{
        f"ecc_{kind}_{scope}": call("TotalEccErrors", kind_id, scope_id)
        for kind, kind_id in [
            ("corrected", nv.NVML_MEMORY_ERROR_TYPE_CORRECTED),
            ("uncorrected", nv.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
        ]
        for scope, scope_id in [("volatile", nv.NVML_VOLATILE_ECC), ("lifetime", nv.NVML_AGGREGATE_ECC)]
    },
    **{
        f"remapped_rows_{name}": call("RemappedRows", part=index)
        for index, name in enumerate(["correctable", "uncorrectable", "pending", "failed"])
    },
    "pcie_replays": call("PcieReplayCounter"),
    "pcie_tx_kb_per_s": call("PcieThroughput", nv.NVML_PCIE_UTIL_TX_BYTES),
    "pcie_rx_kb_per_s": call("PcieThroughput", nv.NVML_PCIE_UTIL_RX_BYTES),
    "pcie_link_width": call("CurrPcieLinkWidth"),
    "pcie_max_link_width": call("MaxPcieLinkWidth"),
    "gpu_instance_id": call("GpuInstanceId"),
    "compute_instance_id": call("ComputeInstanceId"),
    "multiprocessor_count": call("Attributes", part="multiprocessorCount"),
    "gpu_instance_slices": call("Attributes", part="gpuInstanceSliceCount"),
    "compute_processes": processes("Compute"),
    "graphics_processes": processes("Graphics"),
    "mps_processes": processes("MPSCompute"),
}
FIELDS = {
    "ECC_SBE_VOL_TOTAL": "ecc_corrected_volatile",
    "ECC_DBE_VOL_TOTAL": "ecc_uncorrected_volatile",
    "ECC_SBE_AGG_TOTAL": "ecc_corrected_lifetime",
    "ECC_DBE_AGG_TOTAL": "ecc_uncorrected_lifetime",
    "NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL": "nvlink_crc_flit_errors",
    "NVLINK_CRC_DATA_ERROR_COUNT_TOTAL": "nvlink_crc_data_errors",
    "NVLINK_REPLAY_ERROR_COUNT_TOTAL": "nvlink_replay_errors",
    "NVLINK_RECOVERY_ERROR_COUNT_TOTAL": "nvlink_recovery_errors",
    "CLOCKS_EVENT_REASON_SW_POWER_CAP": "throttled_sw_power_cap_ns",
    "CLOCKS_EVENT_REASON_SYNC_BOOST": "throttled_sync_boost_ns",
    "CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN": "throttled_sw_thermal_ns",
    "CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN": "throttled_hw_thermal_ns",
    "CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN": "throttled_hw_power_brake_ns",
    "MEMORY_TEMP": "temperature_memory_c",
    "TOTAL_ENERGY_CONSUMPTION": "total_energy_mj",
    "PCIE_REPLAY_COUNTER": "pcie_replays",
    "PCIE_REPLAY_ROLLOVER_COUNTER": "pcie_replay_rollovers",
    "PCIE_COUNT_TX_BYTES": "pcie_tx_bytes",
    "PCIE_COUNT_RX_BYTES": "pcie_rx_bytes",
    "NVLINK_THROUGHPUT_DATA_TX": "nvlink0/data_tx_kib",
    "NVLINK_THROUGHPUT_DATA_RX": "nvlink0/data_rx_kib",
    "NVLINK_THROUGHPUT_RAW_TX": "nvlink0/raw_tx_kib",
    "NVLINK_THROUGHPUT_RAW_RX": "nvlink0/raw_rx_kib",
    "NVLINK_GET_STATE": "nvlink0/active",
    "NVLINK_COUNT_XMIT_BYTES": "nvlink0/tx_bytes",
    "NVLINK_COUNT_RCV_BYTES": "nvlink0/rx_bytes",
    "REMAPPED_COR": "remapped_rows_correctable",
    "REMAPPED_UNC": "remapped_rows_uncorrectable",
    "REMAPPED_PENDING": "remapped_rows_pending",
    "REMAPPED_FAILURE": "remapped_rows_failed",
    "POWER_AVERAGE": "power_draw_mw",
    "POWER_INSTANT": "power_instant_mw",
    "POWER_CURRENT_LIMIT": "enforced_power_limit_mw",
    "GET_GPU_RECOVERY_ACTION": "recovery_action",
}
GPM_IDS = {
    "graphics_pct": nv.NVML_GPM_METRIC_GRAPHICS_UTIL,
    "sm_pct": nv.NVML_GPM_METRIC_SM_UTIL,
    "sm_occupancy_pct": nv.NVML_GPM_METRIC_SM_OCCUPANCY,
    "integer_pct": nv.NVML_GPM_METRIC_INTEGER_UTIL,
    "tensor_pct": nv.NVML_GPM_METRIC_ANY_TENSOR_UTIL,
    "dram_pct": nv.NVML_GPM_METRIC_DRAM_BW_UTIL,
    "fp64_pct": nv.NVML_GPM_METRIC_FP64_UTIL,
    "fp32_pct": nv.NVML_GPM_METRIC_FP32_UTIL,
    "fp16_pct": nv.NVML_GPM_METRIC_FP16_UTIL,
    "pcie_tx_mib_per_s": nv.NVML_GPM_METRIC_PCIE_TX_PER_SEC,
    "pcie_rx_mib_per_s": nv.NVML_GPM_METRIC_PCIE_RX_PER_SEC,
    "nvlink_tx_mib_per_s": nv.NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC,
    "nvlink_rx_mib_per_s": nv.NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC,
}


def read_like(device, values):
    """What the binding reads, and what `values` holds, for the files that both know."""
    names = values.keys() & READERS.keys()
    return {name: READERS[name](device) for name in names}, {name: values[name] for name in names}


def gpm_metrics(older, newer):
    request = nv.c_nvmlGpmMetricsGet_t()
    request.version, request.numMetrics = nv.NVML_GPM_METRICS_GET_VERSION, len(GPM_IDS)
    request.sample1, request.sample2 = older, newer
    for entry, metric_id in zip(request.metrics, GPM_IDS.values(), strict=False):
        entry.metricId = metric_id
    nv.nvmlGpmMetricsGet(request)
    entries = zip(GPM_IDS, request.metrics, strict=False)
    return {name: entry.value for name, entry in entries if entry.nvmlReturn == nv.NVML_SUCCESS}
