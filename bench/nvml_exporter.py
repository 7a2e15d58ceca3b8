"""What a user would write with NVIDIA's Python binding: it takes and formats the readings that rigwatch does.

Usage: nvml_exporter.py PORT
"""

import contextlib
import http.server
import sys
from collections.abc import Iterator

import pynvml as nvml

FIELDS = {
    'hw_temperature_celsius{hw_sensor_location="memory"': (nvml.NVML_FI_DEV_MEMORY_TEMP, 0, 1),
    'hw_gpu_interconnect_io_bytes_total{direction="transmit"': (138, 0xFFFFFFFF, 1024),
    'hw_gpu_interconnect_io_bytes_total{direction="receive"': (139, 0xFFFFFFFF, 1024),
    **{f'gpu_interconnect_errors_total{{field="{field}"': (field, 0, 1) for field in (38, 45, 52, 59)},
    **{f'gpu_remapping{{field="{field}"': (field, 0, 1) for field in (142, 143, 144, 145)},
    **{
        f'gpu_throttled_seconds_total{{field="{field}"': (field, 0, 1e-9) for field in (74, 76, 269, 270, 271)
    },
}
GPM_IDS = (1, 2, 3, 5, 10, 11, 12, 13, 20, 21)


class Gpu:
    def __init__(self, index: int) -> None:
        self.handle = handle = nvml.nvmlDeviceGetHandleByIndex(index)
        self.labels = (
            f'hw_id="{nvml.nvmlDeviceGetUUID(handle)}",hw_name="{nvml.nvmlDeviceGetName(handle)}",hw_type="gpu",'
            f'hw_vendor="nvidia",gpu_index="{index}",gpu_pci_address="{nvml.nvmlDeviceGetPciInfo(handle).busId}"'
        )
        self.samples = [nvml.nvmlGpmSampleAlloc(), nvml.nvmlGpmSampleAlloc()]
        nvml.nvmlGpmSampleGet(handle, self.samples[0])

    def readings(self) -> Iterator[tuple[str, float]]:
        handle = self.handle
        use = nvml.nvmlDeviceGetUtilizationRates(handle)
        yield 'hw_gpu_utilization_ratio{task="general"', use.gpu / 100
        yield 'hw_gpu_utilization_ratio{task="encoder"', nvml.nvmlDeviceGetEncoderUtilization(handle)[0] / 100
        yield 'hw_gpu_utilization_ratio{task="decoder"', nvml.nvmlDeviceGetDecoderUtilization(handle)[0] / 100
        yield "hw_gpu_memory_controller_utilization_ratio{", use.memory / 100
        yield (
            "hw_gpu_allocated_ratio{",
            int(bool(nvml.nvmlDeviceGetComputeRunningProcesses(handle)) or use.gpu >= 5),
        )
        memory = nvml.nvmlDeviceGetMemoryInfo(handle, nvml.nvmlMemory_v2)
        for part in ("total", "used", "free", "reserved"):
            yield f"hw_gpu_memory_{part}_bytes{{", getattr(memory, part)
        yield 'hw_temperature_celsius{hw_sensor_location="die"', nvml.nvmlDeviceGetTemperatureV(handle, 0)
        yield "hw_power_watts{", nvml.nvmlDeviceGetPowerUsage(handle) / 1000
        yield "hw_power_limit_watts{", nvml.nvmlDeviceGetEnforcedPowerLimit(handle) / 1000
        yield "hw_energy_joules_total{", nvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1000
        yield 'hw_errors_total{type="pcie_replay"', nvml.nvmlDeviceGetPcieReplayCounter(handle)
        for kind in (0, 1):
            yield f'hw_errors_total{{type="{kind}"', nvml.nvmlDeviceGetTotalEccErrors(handle, kind, 0)
        for domain in (0, 1, 2):
            yield f'hw_gpu_speed_hertz{{domain="{domain}"', nvml.nvmlDeviceGetClockInfo(handle, domain) * 1e6
        reasons = nvml.nvmlDeviceGetCurrentClocksEventReasons(handle)
        for bit in range(2, 8):
            yield f'gpu_throttled{{reason="{bit}"', reasons >> bit & 1
        values = nvml.nvmlDeviceGetFieldValues(
            handle, [(field, scope) for field, scope, _ in FIELDS.values()]
        )
        for (name, (_, _, factor)), value in zip(FIELDS.items(), values, strict=True):
            yield name, value.value.ullVal * factor
        with contextlib.suppress(nvml.NVMLError):  # the first samples are too close
            yield from self.activity()

    def activity(self) -> Iterator[tuple[str, float]]:
        nvml.nvmlGpmSampleGet(self.handle, self.samples[1])
        request = nvml.c_nvmlGpmMetricsGet_t(version=1, numMetrics=len(GPM_IDS))
        request.sample1, request.sample2 = self.samples
        self.samples.reverse()
        for metric, number in zip(request.metrics, GPM_IDS, strict=False):
            metric.metricId = number
        nvml.nvmlGpmMetricsGet(request)
        for metric, number in zip(request.metrics, GPM_IDS, strict=False):
            yield f'gpu_activity{{metric="{number}"', metric.value


def main() -> None:
    nvml.nvmlInit()
    gpus = [Gpu(index) for index in range(nvml.nvmlDeviceGetCount())]

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            lines = [
                f"{name}{'' if name.endswith('{') else ','}{gpu.labels}}} {value}\n"
                for gpu in gpus
                for name, value in gpu.readings()
            ]
            body = "".join(sorted(lines)).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()


if __name__ == "__main__":
    main()
