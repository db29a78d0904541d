"""scripts/check-layers finds each kind of fault, and passes what only looks like one."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, write_lines

HEADERS = ["libcore/base/a.h", "libcore/store/a.h", "libcore/include/hrxdb/corpus.h", "tools/cli/a.h"]


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("libcore/store/b.cpp", '#include "base/a.h"', None),
        ("libcore/store/b.cpp", '#include "a.h"', None),
        ("libcore/base/b.cpp", '#include "store/a.h"', "libcore/base includes libcore/store"),
        ("libcore/base/b.cpp", '#  include "../store/a.h"', "libcore/base includes libcore/store"),
        ("libcore/backend/b.cpp", "#include <store/a.h>", "libcore/backend includes libcore/store"),
        ("kernels/gpu/b.hip", '#include "cli/a.h"', "kernels includes tools"),
        ("libcore/include/hrxdb/b.h", "#include <vector>", None),
        ("libcore/include/hrxdb/b.h", "#include <fmt/format.h>", "not a standard header"),
        ("libcore/store/b.cpp", "std::exit(1);", "never prints or exits"),
        ("libcore/store/b.cpp", 'fmt::print("done");', "never prints or exits"),
        ("libcore/store/b.cpp", 'name("exit(1)");  // Not printf().', None),
        ("libcore/columns/b.cpp", '#include "hrxdb/corpus.h"', None),
        ("libcore/formats/b.cpp", '#include "hrxdb/corpus.h"', "libcore/formats includes libcore/store"),
        ("libcore/include/hrxdb/b.h", '#include "base/a.h"', "not a standard header"),
        ("libcore/store/b.cpp", 'hint("give --dims");', "no command-line flag"),
        ("libcore/store/b.cpp", 'hint("give `dims`", --count);', None),
        ("tools/b.cpp", '#include "hrxdb/corpus.h"', None),
        ("tools/b.cpp", '#include "store/a.h"', "not part of the public API"),
        ("tools/bench/b.cpp", '#include "store/a.h"', None),
        ("tools/b.cpp", "std::exit(1);", None),
        ("libcore/misc/b.cpp", "", "not among the LAYERS"),
    ],
)
def test_layers(path, line, fault):
    for name in [*HEADERS, path]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write_lines(name, [line] if name == path else [])
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/check-layers", path], capture_output=True, text=True
    )
    if fault:
        assert done.returncode == 1
        assert done.stderr.startswith(f"{path}:")
        assert fault in done.stderr
    else:
        assert (done.returncode, done.stderr) == (0, "")
