// Allocates memory with mmap, and asks for transparent huge pages.
#include "base/memory.h"

#include <sys/mman.h>

namespace hrxdb {

std::shared_ptr<std::byte> allocate_pages(std::size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  ::madvise(pages, bytes, MADV_HUGEPAGE);  // Only an optimisation, so a failure is ignored.
  return {static_cast<std::byte*>(pages), [bytes](std::byte* address) { ::munmap(address, bytes); }};
}

}  // namespace hrxdb
