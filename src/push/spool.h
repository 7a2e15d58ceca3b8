#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"
#include "wire/otlp/protocol.h"

namespace rigwatch::push {

struct SpoolRecord {
  wire::otlp::Signal signal = wire::otlp::Signal::kMetrics;
  std::uint64_t sequence = 0;
  std::uint64_t items = 0;
  std::uint64_t payload_bytes = 0;

  // With its header, in whole blocks.
  std::uint64_t DiskBytes() const;
};

// A folder of requests that wait to be sent. Format version 1:
//
// Each request is a file of its own, `<signal>-<sequence, 20 digits>-<items>.v1`, so a torn write can spoil
// no other, and the name still says how much was lost. The file is 16 bytes of header and then the request as
// protobuf. The header is "RWSP" and three little-endian 32-bit numbers: the version, the request's size, and
// its CRC-32.
//
// All functions may block, and any thread may call them.
class Spool {
 public:
  // Makes the folder if need be, and locks it against other agents for as long as the spool is open.
  static Result<std::shared_ptr<const Spool>> Open(const std::string& directory);

  Spool(std::string directory, UniqueFd lock) : directory_(std::move(directory)), lock_(std::move(lock)) {}

  // By signal and sequence. Files of another version are left alone, and counted in `foreign_files`.
  Result<std::vector<SpoolRecord>> List(std::size_t& foreign_files) const;

  // Durable when it returns. A failure leaves no file behind.
  Result<> Write(const SpoolRecord& record, std::string_view payload) const;
  // The error has no system code if the file was read but is damaged.
  Result<std::string> Read(const SpoolRecord& record) const;
  void Remove(const SpoolRecord& record) const;

 private:
  std::string PathOf(const SpoolRecord& record) const;

  std::string directory_;
  UniqueFd lock_;
};

}  // namespace rigwatch::push
