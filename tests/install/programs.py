"""Where the build is, and how to run a program away from it."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HRXDB_BUILD", ROOT / "build")).resolve()
SAMPLE = ROOT / "scripts/sample/sentences.npy"
CMAKE = os.environ.get("CMAKE", "cmake")
CXX = os.environ.get("CXX", "c++")
os.environ["HRXDB_PROFILES"] = "none"  # No test may read the user's own.


def output_of(*command, status=0, **variables):
    """All that the command prints, with these variables in its environment."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd="/", env=os.environ | variables, text=True, check=False, **streams)
    assert done.returncode == status, done.stdout
    return done.stdout
