#pragma once

#include <memory>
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

}  // namespace rigwatch::wire
