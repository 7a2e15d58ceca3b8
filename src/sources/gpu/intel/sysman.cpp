#include "sources/gpu/intel/sysman.h"

#include <cstdlib>

#include "sources/gpu/drm/pci_address.h"

namespace rigwatch::sources {
namespace level_zero {
namespace {

Result<std::vector<Handle>> FindDevices(const Symbol<Init>& init, const Symbol<GetDrivers>& get_drivers,
                                        const Symbol<Enumerate>& get_devices) {
  if (const auto started = Invoke(init, 0U); !started) return started.error();
  const auto drivers = List<Handle>(get_drivers);
  if (!drivers) return drivers.error();
  std::vector<Handle> all;
  for (Handle driver : *drivers) {
    // An NPU's driver may be among them, and its failure is no reason to go without the GPUs.
    if (const auto devices = List<Handle>(get_devices, driver))
      all.insert(all.end(), devices->begin(), devices->end());
  }
  return all;
}

class Library final : public VendorLibrary {
 public:
  Library(const Sysman& sysman, std::vector<Handle> devices)
      : sysman_(sysman), devices_(std::move(devices)) {}

  Result<std::unique_ptr<GpuReader>> Open(const std::string& pci_address) override {
    Error error{"Level Zero does not list " + pci_address, ENOENT};
    const auto wanted = drm::ParsePciAddress(pci_address);
    for (Handle device : devices_) {
      PciProperties pci;
      if (const auto told = Invoke(sysman_.pci_properties, device, &pci); !told) {
        // It may be the wanted one, or another, so its own state is not passed on.
        error.message += "; " + told.error().message;
      } else if (wanted == drm::PciAddress{pci.domain, pci.bus, pci.device, pci.function}) {
        return MakeReader(sysman_, device, pci);
      }
    }
    return error;
  }

 private:
  Sysman sysman_;
  std::vector<Handle> devices_;
};

}  // namespace

Error ErrorFrom(const char* function, Status status) {
  const auto error = [&](std::string_view cause, int code) {
    return Error{Format("{}: {}", function, cause), code};
  };
  switch (status) {
    case kDeviceLost:
      return error("the GPU is lost", ENODEV);
    case kDeviceRequiresReset:
      return error("the GPU needs a reset", ENODEV);
    case kDeviceInLowPowerState:
      return error("the GPU is asleep", EBUSY);
    case kUninitialized:
      return error("no driver is initialised", ELIBBAD);
    case kInsufficientPermissions:
      return error("no permission", EACCES);
    case kNotAvailable:
      return error("not available", ENODATA);
    case kUnsupportedFeature:
      return error("not supported", EOPNOTSUPP);
    default:
      return error(Format("result {:#x}", status), EIO);
  }
}

}  // namespace level_zero

Result<std::unique_ptr<VendorLibrary>> LoadLevelZero() {
  const auto library = SharedLibrary::Load({"libze_loader.so.1"});
  if (!library) return library.error();
  auto devices =
      level_zero::FindDevices({*library, "zesInit"}, {*library, "zesDriverGet"}, {*library, "zesDeviceGet"});
  if (!devices) {
    // Before zesInit, this variable made the core API's handles serve for Sysman too.
    ::setenv("ZES_ENABLE_SYSMAN", "1", 1);
    devices =
        level_zero::FindDevices({*library, "zeInit"}, {*library, "zeDriverGet"}, {*library, "zeDeviceGet"});
  }
  // The loader is often installed without a driver behind it.
  if (!devices)
    return Error{devices.error().message, devices.error().system_code == EACCES ? EACCES : ENODEV};
  return std::unique_ptr<VendorLibrary>(
      std::make_unique<level_zero::Library>(level_zero::Sysman{.library = *library}, std::move(*devices)));
}

}  // namespace rigwatch::sources
