#include "wire/gzip.h"

#include <libdeflate.h>

#include <new>

namespace rigwatch::wire {

void GzipCompressor::Free::operator()(libdeflate_compressor* compressor) const {
  libdeflate_free_compressor(compressor);
}

std::string_view GzipCompressor::Compress(std::string_view bytes) {
  // Metrics are so repetitive that higher levels double the time for little gain.
  constexpr int kFastestLevel = 1;
  if (!compressor_) compressor_.reset(libdeflate_alloc_compressor(kFastestLevel));
  if (!compressor_) throw std::bad_alloc();
  out_.Clear();
  const std::size_t bound = libdeflate_gzip_compress_bound(compressor_.get(), bytes.size());
  char* const room = out_.Reserve(bound);
  out_.Commit(room + libdeflate_gzip_compress(compressor_.get(), bytes.data(), bytes.size(), room, bound));
  return out_.view();
}

}  // namespace rigwatch::wire
