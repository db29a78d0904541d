// What sets one emulator module apart from the others. CMakeLists.txt gives the values.
#include "fibers.h"
#include "state.h"

const int emulator::kWaveLanes = HRXDB_WAVE_LANES;
const char* const emulator::kChip = HRXDB_CHIP;
const int emulator::kRocmVersion = HRXDB_ROCM;
