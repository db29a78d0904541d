"""Scripts that were written for any release keep working, and its stored files keep opening."""

import re
from pathlib import Path

import pytest
from transcript import TOOLS, entries_of, options_of, replay

RELEASES = sorted(path.parent for path in Path(__file__).resolve().parent.glob("*/transcript"))
ENTRIES = [(release, entry) for release in RELEASES for entry in entries_of(release)]


def upgraded(release, command):
    """The command after the upgrade steps of all later releases."""
    for later in RELEASES[RELEASES.index(release) + 1 :]:
        for line in (later / "upgrades.tsv").read_text().splitlines():
            command = command.replace(*line.split("\t"))
    return command


@pytest.mark.parametrize(("release", "entry"), ENTRIES, ids=[entry.command[:70] for _, entry in ENTRIES])
def test_a_command_does_what_it_did(release, entry):
    assert entry.status is not None, f"run tests/compat/record {release.name}"
    now, stderr = replay(release, upgraded(release, entry.command))
    assert (now.stdout, now.status) == (entry.stdout, entry.status), stderr


@pytest.mark.parametrize("tool", TOOLS)
def test_every_option_is_in_a_transcript(tool):
    words = {word for _, entry in ENTRIES for word in re.findall(r"[\w-]+", entry.command)}
    options = options_of(tool)
    assert options
    assert {f"hrxdb-{tool}", *options} - words == set()
