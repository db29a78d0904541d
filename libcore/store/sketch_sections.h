// Writes and finds the sections of an .hrx file that hold its sketches, the quantised copies of its rows.
// hrxdb(5) specifies them.
#pragma once

#include <cstdint>
#include <string>

#include "base/row_block.h"
#include "formats/hrx/hrx_writer.h"
#include "formats/reader.h"
#include "kernels/cpu/codes.h"

namespace hrxdb {

// Reads back the rows written so far, and adds two sketches, of which one may be a head. Rows of under 32
// values get none, as their codes would be no shorter.
void write_sketches(hrx::Writer& writer, std::uint32_t dims, DType dtype);

// The sketches stored in the file. They are valid as long as its mapped rows.
kernels::cpu::SketchViews find_sketches(const Reader& reader, const RowBlock& rows, const std::string& name);

}  // namespace hrxdb
