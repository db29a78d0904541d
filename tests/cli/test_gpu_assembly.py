"""scripts/amd/check-assembly finds a scan that has lost its instructions or spills registers."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

KERNELS = {
    "_ZN11scan_kernelI10MatrixTile8Fp16CodeE": "v_mfma_f32_16x16x32_f16",
    "_ZN11scan_kernelI10MatrixTile8Int8CodeE": "v_mfma_i32_16x16x64_i8",
    "_ZN11scan_kernelI9PlainTile8Int8CodeE": "v_dot4c_i32_i8_e32",
}
LISTING = (
    '.amdgcn_target "amdgcn-amd-amdhsa--gfx950"\n'
    + "".join(f"{name}:\n\t{instruction} v0, v1\n.Lfunc_end0:\n" for name, instruction in KERNELS.items())
    + "".join(
        f".name: {name}\n.sgpr_spill_count: 0\n.vgpr_spill_count: 0\n.wavefront_size: 64\n"
        for name in KERNELS
    )
)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("", "", None),
        ("v_mfma_f32_16x16x32_f16", "v_fma_f32", "has no v_mfma_f32"),
        ("v_mfma_i32_16x16x64_i8", "v_dot4c_i32_i8_e32", "has no v_mfma_i32"),
        ("v_dot4c_i32_i8_e32", "v_mad_i32_i24", "has no v_dot4"),
        ("vgpr_spill_count: 0", "vgpr_spill_count: 12", "spills 12 registers"),
        ("sgpr_spill_count: 0", "sgpr_spill_count: 3", "spills 3 registers"),
        ("vgpr_spill_count", "renamed", "does not count the spills"),
        ("MatrixTile", "OtherTile", "no scan's name matches"),
    ],
)
def test_listings(old, new, fault):
    Path("scan_tiles-gfx950.s").write_text(LISTING.replace(old, new))
    command = [sys.executable, ROOT / "scripts/amd/check-assembly", "scan_tiles-gfx950.s"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == (1 if fault else 0)
    assert fault in done.stderr if fault else done.stderr == ""
