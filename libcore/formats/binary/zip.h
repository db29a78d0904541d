// As much of ZIP as an .npz needs: stored and deflated members, and ZIP64.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "io/input.h"

namespace hrxdb {

struct ZipMember {
  std::string name;
  std::span<const std::byte> data;  // As it lies in the archive.
  bool deflated = false;
  std::uint32_t crc = 0;
  std::uint64_t inflated_bytes = 0;
};

std::vector<ZipMember> list_zip(const MappedFile& archive);

// The member's content, called "ARCHIVE[NAME]". It is checked against its CRC at its end.
std::unique_ptr<Input> open_zip_member(std::shared_ptr<const MappedFile> archive, const ZipMember& member);

// The same check for a member that is stored, and used where it lies.
void verify_stored(const MappedFile& archive, const ZipMember& member);

}  // namespace hrxdb
