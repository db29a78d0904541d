"""The manual's option lists agree with the parsers, and updating them loses none of a page's own text."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, TOOLS, options_in_help, run

PAGE = (ROOT / "man/hrxdb-eval.1.md").read_text()


def update_manual(*arguments):
    command = [sys.executable, ROOT / "scripts/update-manual", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def terms_of(page):
    return "\n".join(re.findall(r"^(.*)\n: ", (ROOT / "man" / page).read_text(), re.MULTILINE))


def options_in(text):
    return set(re.findall(r"\*\*(-[\w-]+)\*\*", text))


def shared_options_of(text):
    """Those that a page only names, leaving their description to hrxdb(7)."""
    return options_in(text.partition("### Shared options")[2].partition("<!-- End")[0])


def test_the_pages_are_up_to_date():
    done = update_manual("--check")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("tool", TOOLS)
def test_every_option_is_described_on_its_page_or_the_shared_one(tool):
    page = f"hrxdb-{tool}.1.md"
    shared = shared_options_of((ROOT / "man" / page).read_text())
    assert options_in(terms_of(page)) | shared == options_in_help(tool)
    assert shared <= options_in(terms_of("hrxdb.7.md"))


def test_the_shared_page_explains_the_options_of_a_search_as_they_are_spelt():
    terms = terms_of("hrxdb.7.md")
    assert options_in(terms) == options_in_help("query")
    help_text = run("query", "--help").text
    for name, value in re.findall(r"\*\*(-[\w-]+)\*\* \*([A-Z]+)\*(?!=)", terms):
        assert f"{name} {value}" in help_text


def test_a_stale_list_is_found_and_mended():
    page = Path("hrxdb-eval.1.md")
    page.write_text(re.sub(r"(\*\*--truth\*\*) \*FILE\*\n: .*", r"\1 *OLD*\n: Out of date.", PAGE))
    assert update_manual("--check", page).returncode == 1
    assert update_manual(page).returncode == 0
    assert page.read_text() == PAGE


def test_a_shared_option_keeps_an_entry_that_the_page_gives_it():
    page = Path("hrxdb-eval.1.md")
    assert "--quiet" in shared_options_of(PAGE)
    page.write_text(PAGE.replace("<!-- End", "**--quiet**\n: To do.\n  A note on it.\n\n<!-- End"))
    assert update_manual(page).returncode == 0
    assert re.search(r"\*\*--quiet\*\*\n: (?!To do).*\n  A note on it\.\n", page.read_text())
    assert "--quiet" not in shared_options_of(page.read_text())


@pytest.mark.parametrize("text", ["**--gone**\n: No such option.\n  A note on it.", "A paragraph."])
def test_text_that_would_be_lost_is_refused(text):
    page = Path("hrxdb-eval.1.md")
    page.write_text(PAGE.replace("<!-- End", f"{text}\n\n<!-- End"))
    assert update_manual(page).returncode == 1
    assert text in page.read_text()
