#include "wire/gzip.h"

#include <libdeflate.h>

#include <cstring>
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

std::optional<std::string> Gunzip(std::string_view bytes, std::size_t limit_bytes) {
  // The last four bytes claim the size. If they lie, decompression fails.
  std::uint32_t size_bytes = 0;
  if (bytes.size() < sizeof size_bytes) return std::nullopt;
  std::memcpy(&size_bytes, &bytes[bytes.size() - sizeof size_bytes], sizeof size_bytes);
  if (size_bytes > limit_bytes) return std::nullopt;
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  std::string plain(size_bytes, '\0');
  const auto result = libdeflate_gzip_decompress(decompressor.get(), bytes.data(), bytes.size(), plain.data(),
                                                 plain.size(), nullptr);
  if (result != LIBDEFLATE_SUCCESS) return std::nullopt;
  return plain;
}

std::uint32_t Crc32(std::string_view bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

}  // namespace rigwatch::wire
