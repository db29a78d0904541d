#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "search/direct/impl.h"

namespace hrxdb {

Gpu::Gpu(const std::string& name) {
  if (name == "cpu" || name == "auto" || name.find(',') != std::string::npos) {
    throw usage_error(fmt::format("the GPU is \"{}\", but gpu, cuda[:N] or hip[:N] is expected", name));
  }
  Device device = find_devices(name, 1).front();
  std::shared_ptr<backend::Direct> direct = device.backend->make_direct(device.ordinal);
  impl_ = std::make_shared<const Impl>(Impl{std::move(device), std::move(direct)});
}

const std::string& Gpu::name() const { return impl_->device.name; }
int Gpu::ordinal() const { return impl_->device.ordinal; }
void Gpu::set_budget(std::uint64_t bytes) const { impl_->direct->set_budget(bytes); }
std::uint64_t Gpu::used_bytes() const { return impl_->direct->used_bytes(); }

void expect_count(std::uint64_t count, std::string_view what, std::uint64_t most) {
  if (count <= most) return;
  throw usage_error(fmt::format("there are {} {}, but a GPU takes at most {} at once", count, what, most));
}

void expect_pointer(const void* pointer, std::size_t alignment, std::string_view what) {
  if (pointer != nullptr && reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0) return;
  throw usage_error(fmt::format("the address of the {} is {}, but a GPU's, at a multiple of {}, is expected",
                                what, pointer, alignment));
}

void expect_same_gpu(const Gpu& own, const Gpu& other, std::string_view what) {
  if (own.name() == other.name()) return;
  throw usage_error(fmt::format("the {} are on {}, but the work is on {}", what, other.name(), own.name()));
}

GpuMatrix checked(GpuMatrix matrix, std::string_view what) {
  const std::size_t bytes = value_bytes(matrix.dtype);
  if (matrix.stride_bytes == 0) matrix.stride_bytes = matrix.columns * bytes;
  if (matrix.stride_bytes < matrix.columns * bytes || matrix.stride_bytes % bytes != 0) {
    throw usage_error(
        fmt::format("the stride of the {} is {} bytes, but a multiple of {} from {} up is expected", what,
                    matrix.stride_bytes, bytes, matrix.columns * bytes));
  }
  if (matrix.rows != 0 && matrix.columns != 0) expect_pointer(matrix.values, bytes, what);
  return matrix;
}

}  // namespace hrxdb
