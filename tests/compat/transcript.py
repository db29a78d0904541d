"""Reads, runs and writes transcripts. README.md describes them."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BIN, PATIENCE_SECONDS, run

TOOLS = sorted(path.name.removeprefix("hrxdb-") for path in BIN.glob("hrxdb-*"))
ENTRY = re.compile(r"^\$ ((?:.*\\\n)*.*)\n(?:((?:(?!\$ ).*\n)*?)\[(\d+)\]\n)?", re.MULTILINE)


@dataclass
class Entry:
    command: str
    stdout: str | None = None  # None until it has been recorded.
    status: int | None = None

    def __str__(self):
        return f"$ {self.command}\n{self.stdout}[{self.status}]\n"


def options_of(tool):
    return re.findall(r"^ {2,6}(?:-\w, )?(--?[a-z][\w-]*)", run(tool, "--help").text, re.MULTILINE)


def entry_of(match):
    return Entry(match[1], match[2], match[3] and int(match[3]))


def entries_of(release):
    return [entry_of(match) for match in ENTRY.finditer((release / "transcript").read_text())]


def replay(release, command):
    """Runs the command in a new copy of the release's files. Returns its entry, and its stderr."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("HRXDB_")}
    env |= {"PATH": f"{BIN}:{env['PATH']}", "HRXDB_PROFILES": "none", "LC_ALL": "C"}
    with tempfile.TemporaryDirectory() as temporary:
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command],
            cwd=shutil.copytree(release / "files", Path(temporary, "files")),
            env=env,
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    assert done.stdout.endswith("\n") or not done.stdout, f"{command}: the last line has no end"
    return Entry(command, done.stdout, done.returncode), done.stderr


def record(release, afresh):
    """Fills in the entries that have only a command, or else all of them."""

    def recorded(match):
        if entry_of(match).status is not None and not afresh:
            return match[0]
        entry, stderr = replay(release, match[1])
        print(entry, stderr, sep="", end="")
        return str(entry)

    path = release / "transcript"
    path.write_text(ENTRY.sub(recorded, path.read_text()))


if __name__ == "__main__":
    record(Path(sys.argv[1]), afresh="--afresh" in sys.argv)
