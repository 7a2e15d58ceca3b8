#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_buffer.h"

struct libdeflate_compressor;

namespace rigwatch::wire {

// Its tables are allocated at the first use.
class GzipCompressor {
 public:
  // The view holds until the next call.
  std::string_view Compress(std::string_view bytes);

 private:
  struct Free {
    void operator()(libdeflate_compressor* compressor) const;
  };

  std::unique_ptr<libdeflate_compressor, Free> compressor_;
  ByteBuffer out_;
};

// Nothing if `bytes` are not gzip, or hold more than `limit_bytes`.
std::optional<std::string> Gunzip(std::string_view bytes, std::size_t limit_bytes);

// The checksum that gzip uses.
std::uint32_t Crc32(std::string_view bytes);

}  // namespace rigwatch::wire
