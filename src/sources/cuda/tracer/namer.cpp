#include "sources/cuda/tracer/namer.h"

#include "sources/cuda/tracer/kernel_names.h"

namespace rigwatch::sources::cuda {
namespace {

// The driver's name for a kernel comes when its code has been loaded, well after the launch began.
constexpr Duration kWaitForDriver = std::chrono::seconds(1);
constexpr Duration kWaitForSymbols = std::chrono::seconds(10);

struct Reading {
  std::optional<CudaView> view;
  std::shared_ptr<const std::vector<Mapping>> mappings;
  std::vector<std::string> names;
};

Reading Read(const ProcessPlace& place, bool wants_view, std::shared_ptr<const std::vector<Mapping>> mappings,
             const std::vector<ProbeOrigin>& origins) {
  Reading reading{.mappings = std::move(mappings)};
  if (auto fresh = ReadCodeMappings(place); fresh && !fresh->empty())
    reading.mappings = std::make_shared<std::vector<Mapping>>(std::move(*fresh));
  if (auto view = wants_view ? ReadView(place) : Error(); view) reading.view = std::move(*view);
  reading.names = reading.mappings ? FindKernelNames(place, *reading.mappings, origins)
                                   : std::vector<std::string>(origins.size());
  return reading;
}

}  // namespace

void Namer::NoteDriverName(std::uint64_t kernel_id, std::string_view mangled) {
  if (!driver_names_.try_emplace(kernel_id, mangled).second) return;
  driver_name_order_.push_back(kernel_id);
  if (driver_name_order_.size() <= kLimitDriverNames) return;
  driver_names_.erase(driver_name_order_.front());
  driver_name_order_.pop_front();
}

void Namer::Name(TracedProcess& process, TracedKernel& kernel, const std::string& name) {
  if (kernel.name != nullptr) return;
  const bool has_room =
      process.kernel_names.size() < settings_.limit_kernel_names || process.kernel_names.contains(name);
  if (has_room && named_kernels_ < kLimitNamedKernels) {
    kernel.name = &*process.kernel_names.insert(name).first;
    ++named_kernels_;
  } else {
    kernel.name = &past_limit_;
  }
}

void Namer::NameAfterDriver(TracedProcess& process, TracedKernel& kernel, std::uint64_t kernel_id) {
  if (const auto found = driver_names_.find(kernel_id); found != driver_names_.end())
    Name(process, kernel, Demangle(found->second));
}

void Namer::LookUp(TracedProcess& process, const std::function<void(TracedProcess&)>& done) {
  if (process.is_being_read) return;
  std::vector<TracedKernel*> kernels;
  std::vector<ProbeOrigin> origins;
  for (auto& [number, ordinal] : process.ordinals) {
    for (auto& [id, kernel] : ordinal.kernels) {
      const bool is_due = kernel.name == nullptr && !kernel.is_looked_up;
      const auto origin = is_due ? program_.OriginOf({process.id, id, number}) : std::nullopt;
      if (!origin) continue;
      kernels.push_back(&kernel);
      origins.push_back(*origin);
    }
  }
  if (origins.empty() && process.mappings) return;
  process.is_being_read = true;
  const ProcessPlace place{settings_.root, process.pid()};
  errands_.Run(
      place.PathOf("maps"),
      [place, wants_view = !process.view, mappings = process.mappings, origins] {
        return Read(place, wants_view, mappings, origins);
      },
      [this, id = process.id, kernels, done](Reading reading) {
        TracedProcess& read = processes_.at(id);
        read.is_being_read = false;
        read.mappings = reading.mappings ? reading.mappings : std::make_shared<std::vector<Mapping>>();
        if (reading.view) read.view = std::move(reading.view);
        for (std::size_t i = 0; i < kernels.size(); ++i) {
          kernels[i]->is_looked_up = true;
          if (!reading.names[i].empty()) Name(read, *kernels[i], reading.names[i]);
        }
        done(read);
        LookUp(read, done);
      });
}

void Namer::Settle(TracedProcess& process, MonotonicTime now) {
  for (auto& [number, ordinal] : process.ordinals) {
    for (auto& [id, kernel] : ordinal.kernels) {
      if (kernel.name == nullptr) NameAfterDriver(process, kernel, id);
      if (kernel.name != nullptr) continue;
      const bool is_hopeless = process.exited_at && !process.is_being_read;
      if (is_hopeless ||
          now - kernel.first_seen_at > (kernel.is_looked_up ? kWaitForDriver : kWaitForSymbols))
        kernel.name = &unknown_;
    }
  }
}

void Namer::Forget(const TracedProcess& process) {
  for (const auto& [number, ordinal] : process.ordinals) {
    for (const auto& [id, kernel] : ordinal.kernels) {
      if (kernel.name != nullptr && kernel.name != &unknown_ && kernel.name != &past_limit_) --named_kernels_;
    }
  }
}

}  // namespace rigwatch::sources::cuda
