"""Scripts that were written for any release keep working, and its stored files keep opening."""

import re
from pathlib import Path

import pytest
from transcript import TOOLS, entries_of, options_of, replay

RELEASES = sorted(path.parent for path in Path(__file__).resolve().parent.glob("*/transcript"))
ENTRIES = [(release, entry) for release in RELEASES for entry in entries_of(release)]


@pytest.mark.parametrize(("release", "entry"), ENTRIES, ids=[entry.command[:70] for _, entry in ENTRIES])
def test_a_command_does_what_it_did(release, entry):
    assert entry.status is not None, f"run tests/compat/record {release.name}"
    now, stderr = replay(release, entry.command)
    assert str(now) == str(entry), stderr


@pytest.mark.parametrize("tool", TOOLS)
def test_every_option_is_in_a_transcript(tool):
    words = {word for _, entry in ENTRIES for word in re.findall(r"[\w-]+", entry.command)}
    options = options_of(tool)
    assert options
    assert {f"hrxdb-{tool}", *options} - words == set()
