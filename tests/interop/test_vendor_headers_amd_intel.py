"""The agent's own declarations of libamd_smi and Level Zero, against AMD's and Intel's."""

import ctypes
import importlib.metadata
import re
import subprocess
import types
from pathlib import Path
from unittest import mock

import pytest
from harness.machine import BUILD, REPOSITORY, program, require, write_tree

GPU_SOURCES = REPOSITORY / "src/sources/gpu"
STAND_INS = BUILD / "lib/standins"

# Two functions are called alike if their arguments match in width and kind, and what they point to in width.
PRELUDE = """
#include <cstddef>
#include <type_traits>
template <class T> constexpr std::size_t Width() {
  if constexpr (requires { sizeof(T); }) return sizeof(T); else return 0;
}
template <class T> constexpr std::size_t Shape() {
  if constexpr (std::is_pointer_v<T>) return 1000 + Width<std::remove_pointer_t<T>>();
  else return sizeof(T) + (std::is_floating_point_v<T> ? 100 : 0);
}
template <class R, class... A, class S, class... B> constexpr bool Alike(R (*)(A...), S (*)(B...)) {
  return Shape<R>() == Shape<S>() && ((Shape<A>() == Shape<B>()) && ...);
}
"""

# Ours, then Intel's; fields as ours=theirs. "stype" gives the end of the name of its value.
INTEL_STRUCTS = """
DeviceProperties zes_device_properties_t stype=DEVICE_PROPERTIES core=core core.uuid=core.uuid \
  core.name=core.name serial_number=serialNumber model_name=modelName driver_version=driverVersion
PciProperties zes_pci_properties_t stype=PCI_PROPERTIES domain=address.domain bus=address.bus \
  device=address.device function=address.function counts_bytes=haveBandwidthCounters \
  counts_replays=haveReplayCounters
PciStats zes_pci_stats_t time_us=timestamp replays=replayCounter received_bytes=rxCounter sent_bytes=txCounter
EngineProperties zes_engine_properties_t stype=ENGINE_PROPERTIES type=type
EngineStats zes_engine_stats_t active=activeTime time=timestamp
MemoryProperties zes_mem_properties_t stype=MEM_PROPERTIES location=location
MemoryState zes_mem_state_t stype=MEM_STATE free_bytes=free size_bytes=size
PowerProperties zes_power_properties_t stype=POWER_PROPERTIES next=pNext on_subdevice=onSubdevice
PowerExtProperties zes_power_ext_properties_t stype=POWER_EXT_PROPERTIES domain=domain \
  default_limit=defaultLimit
PowerLimit zes_power_limit_ext_desc_t stype=POWER_LIMIT_EXT_DESC level=level unit=limitUnit \
  is_enabled=enabled limit=limit
EnergyCounter zes_power_energy_counter_t microjoules=energy time_us=timestamp
FrequencyProperties zes_freq_properties_t stype=FREQ_PROPERTIES type=type
FrequencyState zes_freq_state_t stype=FREQ_STATE requested_mhz=request actual_mhz=actual \
  throttle_reasons=throttleReasons
TemperatureProperties zes_temp_properties_t stype=TEMP_PROPERTIES type=type
"""

# Debian's header is older than kCodecEngine, and than zesInit and the two calls that go with it.
INTEL_CONSTANTS = """
kSuccess=ZE_RESULT_SUCCESS kDeviceLost=ZE_RESULT_ERROR_DEVICE_LOST
kDeviceRequiresReset=ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET kNotAvailable=ZE_RESULT_ERROR_NOT_AVAILABLE
kDeviceInLowPowerState=ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE kUninitialized=ZE_RESULT_ERROR_UNINITIALIZED
kInsufficientPermissions=ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS
kUnsupportedFeature=ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
kAllEngines=ZES_ENGINE_GROUP_ALL kAllComputeEngines=ZES_ENGINE_GROUP_COMPUTE_ALL
kAllMediaEngines=ZES_ENGINE_GROUP_MEDIA_ALL kAllRenderEngines=ZES_ENGINE_GROUP_RENDER_ALL
kComputeEngine=ZES_ENGINE_GROUP_COMPUTE_SINGLE kRenderEngine=ZES_ENGINE_GROUP_RENDER_SINGLE
kDecodeEngine=ZES_ENGINE_GROUP_MEDIA_DECODE_SINGLE kEncodeEngine=ZES_ENGINE_GROUP_MEDIA_ENCODE_SINGLE
kDeviceMemory=ZES_MEM_LOC_DEVICE kCardPower=ZES_POWER_DOMAIN_CARD kSustainedLimit=ZES_POWER_LEVEL_SUSTAINED
kLimitInMilliwatts=ZES_LIMIT_UNIT_POWER kGpuFrequency=ZES_FREQ_DOMAIN_GPU
kMemoryFrequency=ZES_FREQ_DOMAIN_MEMORY kGpuSensor=ZES_TEMP_SENSORS_GPU kMemorySensor=ZES_TEMP_SENSORS_MEMORY
kFanRpm=ZES_FAN_SPEED_UNITS_RPM kFanPercent=ZES_FAN_SPEED_UNITS_PERCENT
kMeanPowerThrottle=ZES_FREQ_THROTTLE_REASON_FLAG_AVE_PWR_CAP
kBurstPowerThrottle=ZES_FREQ_THROTTLE_REASON_FLAG_BURST_PWR_CAP
kCurrentThrottle=ZES_FREQ_THROTTLE_REASON_FLAG_CURRENT_LIMIT
kThermalThrottle=ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT
kSupplyAlertThrottle=ZES_FREQ_THROTTLE_REASON_FLAG_PSU_ALERT
CoreProperties().stype=ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES
"""

AMD_STRUCTS = """
Version amdsmi_version_t major=major
EngineUsage amdsmi_engine_usage_t graphics_percent=gfx_activity memory_percent=umc_activity \
  media_percent=mm_activity
ErrorCount amdsmi_error_count_t correctable=correctable_count uncorrectable=uncorrectable_count
Link struct__links type=link_type read_kibibytes=read written_kibibytes=write
LinkMetrics amdsmi_link_metrics_t count=num_links links=links
AsicInfo amdsmi_asic_info_t market_name=market_name
DriverInfo amdsmi_driver_info_t version=driver_version
"""
AMD_STRUCTS_DECLARED_IN_PART = {"AsicInfo", "DriverInfo"}
AMD_SPARE_BYTES = 4096

AMD_CONSTANTS = """
kSuccess=STATUS_SUCCESS kNotSupported=STATUS_NOT_SUPPORTED kNotYetImplemented=STATUS_NOT_YET_IMPLEMENTED
kNoPermission=STATUS_NO_PERM kBusy=STATUS_BUSY kNotFound=STATUS_NOT_FOUND kNotInitialized=STATUS_NOT_INIT
kDriverNotLoaded=STATUS_DRIVER_NOT_LOADED kNoData=STATUS_NO_DATA kUnexpectedData=STATUS_UNEXPECTED_DATA
kInitGpus=INIT_AMD_GPUS kEdgeSensor=TEMPERATURE_TYPE_EDGE kHotspotSensor=TEMPERATURE_TYPE_HOTSPOT
kVramSensor=TEMPERATURE_TYPE_VRAM kCurrentTemperature=TEMP_CURRENT kVramMemory=MEM_TYPE_VRAM
kXgmiLink=LINK_TYPE_XGMI kUnknownLink=LINK_TYPE_UNKNOWN
"""


def pairs(text):
    return [word.split("=") for word in text.split()]


def structs(table):
    for line in table.strip().splitlines():
        ours, theirs, fields = line.split(maxsplit=2)
        yield ours, theirs, dict(pairs(fields))


def symbols(source):
    """The type and the name of each function that a source file looks up."""
    found = re.findall(r'Symbol<(\S+)> \w+\{library, "(\w+)"\}', (GPU_SOURCES / source).read_text())
    assert found
    return found


def assert_compiles(headers, namespace, claims):
    lines = [f"#include <{header}>" for header in headers]
    lines += [PRELUDE, f"using namespace rigwatch::sources::{namespace};"]
    lines += [f'static_assert({claim}, "{claim}");' for claim in claims]
    command = [program("g++"), "-std=c++20", "-fsyntax-only", f"-I{GPU_SOURCES}", "-xc++", "-"]
    compiled = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr


def test_level_zero_matches_intels_header():
    require(Path("/usr/include/level_zero/zes_api.h").exists(), "libze-dev")
    claims = [f"{ours} == {theirs}" for ours, theirs in pairs(INTEL_CONSTANTS)]
    for ours, theirs, fields in structs(INTEL_STRUCTS):
        claims.append(f"sizeof({ours}) == sizeof({theirs})")
        if stype := fields.pop("stype", None):
            claims.append(f"{ours}().stype == ZES_STRUCTURE_TYPE_{stype}")
        for our_field, their_field in fields.items():
            claims.append(f"offsetof({ours}, {our_field}) == offsetof({theirs}, {their_field})")
            claims.append(f"sizeof({ours}().{our_field}) == sizeof({theirs}().{their_field})")
    core = [("Init", "zeInit"), ("GetDrivers", "zeDriverGet"), ("Enumerate", "zeDeviceGet")]
    claims += [f"Alike(({ours}*)nullptr, {name})" for ours, name in symbols("intel/sysman.h") + core]
    assert_compiles(["level_zero/zes_api.h", "intel/abi.h"], "level_zero", claims)


@pytest.fixture(scope="module")
def amd():
    """AMD's ctypes declarations, which are generated from its header. No library is loaded."""
    path = importlib.metadata.distribution("amdsmi").locate_file("amdsmi/amdsmi_wrapper.py")
    module = types.ModuleType("amdsmi_wrapper")
    module.__file__ = str(path)
    with mock.patch("ctypes.CDLL"):
        exec(compile(path.read_text(), path, "exec"), module.__dict__)
    return module


def c_type(argument, declared_in_part):
    """A C++ type that is passed as the ctypes one is."""
    if argument is ctypes.c_void_p:
        return "void*"
    if not issubclass(argument, ctypes._Pointer):
        return f"std::uint{8 * ctypes.sizeof(argument)}_t"
    return declared_in_part.get(argument._type_, f"std::array<char, {ctypes.sizeof(argument._type_)}>") + "*"


def test_amd_smi_matches_amds_declarations(amd):
    claims = [f"{ours} == {getattr(amd, f'AMDSMI_{theirs}')}" for ours, theirs in pairs(AMD_CONSTANTS)]
    declared_in_part = {}
    for ours, name, fields in structs(AMD_STRUCTS):
        theirs = getattr(amd, name)
        if ours in AMD_STRUCTS_DECLARED_IN_PART:
            declared_in_part[theirs] = ours
            claims.append(f"sizeof({ours}) + {AMD_SPARE_BYTES} >= {ctypes.sizeof(theirs)}")
        else:
            claims.append(f"sizeof({ours}) == {ctypes.sizeof(theirs)}")
        for our_field, their_field in fields.items():
            claims.append(f"offsetof({ours}, {our_field}) == {getattr(theirs, their_field).offset}")
            claims.append(f"sizeof({ours}::{our_field}) == {getattr(theirs, their_field).size}")
    for ours, name in symbols("amd/smi_library.cpp"):
        arguments = ", ".join(c_type(argument, declared_in_part) for argument in getattr(amd, name).argtypes)
        claims.append(f"Alike(({ours}*)nullptr, (std::uint32_t (*)({arguments}))nullptr)")
    assert_compiles(["amd/abi.h"], "amdsmi", claims)


def test_amds_structs_read_the_stand_in(amd, tmp_path, monkeypatch):
    files = {"pci_address": "0001:3b:02.1", "name": "MI300X", "xgmi0_read_kb": "1", "xgmi1_read_kb": "7"}
    write_tree(tmp_path / "state/amdsmi/gpu0", files)
    monkeypatch.setenv("RIGWATCH_SIM_NODE", str(tmp_path))
    library = ctypes.CDLL(str(STAND_INS / "libamd_smi.so"))
    address = amd.amdsmi_bdf_t()
    fields = address.struct_amdsmi_bdf_t
    fields.domain_number, fields.bus_number, fields.device_number, fields.function_number = 1, 0x3B, 2, 1
    gpu, asic, links = ctypes.c_void_p(), amd.amdsmi_asic_info_t(), amd.amdsmi_link_metrics_t()

    assert library.amdsmi_init(ctypes.c_uint64(amd.AMDSMI_INIT_AMD_GPUS)) == 0
    assert (
        library.amdsmi_get_processor_handle_from_bdf(ctypes.c_uint64(address.as_uint), ctypes.byref(gpu)) == 0
    )
    assert library.amdsmi_get_gpu_asic_info(gpu, ctypes.byref(asic)) == 0
    assert library.amdsmi_get_link_metrics(gpu, ctypes.byref(links)) == 0
    assert asic.market_name == b"MI300X"
    assert (links.num_links, links.links[1].link_type, links.links[1].read) == (
        2,
        amd.AMDSMI_LINK_TYPE_XGMI,
        7,
    )


@pytest.mark.parametrize(
    ("soname", "source"), [("libamd_smi.so", "amd/smi_library.cpp"), ("libze_loader.so.1", "intel/sysman.h")]
)
def test_a_stand_in_has_every_function_that_the_agent_looks_up(soname, source):
    library = ctypes.CDLL(str(STAND_INS / soname))
    assert [name for _, name in symbols(source) if not hasattr(library, name)] == []
