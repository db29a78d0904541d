"""Each shell is asked what it offers, given the scripts that the build has put under share/."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from harness import BIN, PATIENCE_SECONDS, TOOLS, options_in_help, read_until

# Both make Tab put all that is offered on the line, and Ctrl-T print the line and clear it.
BASHRC = """
for script in "$XDG_DATA_DIRS"/bash-completion/completions/*; do source "$script"; done
bind 'TAB: insert-completions'
report() { echo "<line>$READLINE_LINE</line>"; READLINE_LINE=; }
bind -x '"\\C-t": report'
PS1='ready> '
"""
ZSHRC = """
fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath)
autoload compinit && compinit -u -D
bindkey -e
zstyle ':completion:*' completer _all_matches _complete
zstyle ':completion:*' insert true
zstyle ':completion:*' verbose false
report() { print "<line>$BUFFER</line>"; BUFFER=; }
zle -N report
bindkey '^T' report
PS1='ready> '
"""


@contextmanager
def at_a_terminal(shell, **options):
    screen_end, shell_end = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], shell_end)
    with (
        open(screen_end, "r+b", buffering=0) as screen,
        subprocess.Popen([shell, "-i"], start_new_session=True, **streams, **options) as process,
    ):
        os.close(shell_end)

        def complete(line):
            screen.write(f"{line}\t\x14".encode())
            read_until(screen, b"<line>")
            words = read_until(screen, b"</line>").decode().removesuffix("</line>").split()
            return [word for word in words[line.count(" ") :] if word != line.split(" ")[-1]]

        try:
            read_until(screen, b"ready> ")
            yield complete
        finally:
            process.kill()


@contextmanager
def by_request(shell, **options):
    def complete(line):
        command = [shell, "-c", "complete --do-complete $argv[1]", line]
        text = subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS, **options)
        return [offer.split("\t")[0] for offer in text.splitlines()]

    yield complete


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def offers(request, tmp_path_factory):
    """A function that gives the set of words that could take the place of a line's last."""
    shell = request.param
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    home, folder = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("work")
    (home / ".bashrc").write_text(BASHRC)
    (home / ".zshrc").write_text(ZSHRC)
    (folder / "shards").mkdir()
    for name in ["docs.npy", "docs.txt", "scores.npy"]:
        (folder / name).touch()
    environment = {
        "HOME": str(home),
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "TERM": "dumb",
        "XDG_DATA_DIRS": str(BIN.parent / "share"),
    }
    with (by_request if shell == "fish" else at_a_terminal)(shell, env=environment, cwd=folder) as complete:
        # Shells differ in the marks that they leave at the end of a word.
        yield lambda line: {word.rstrip("=/,") for word in complete(line)}


@pytest.mark.parametrize("tool", TOOLS)
def test_every_option_is_offered(tool, offers):
    assert offers(f"hrxdb-{tool} -") == options_in_help(tool)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("query docs.npy --query-i", "--query-ids --query-id-field"),
        ("query docs.npy --metric l", "l2 l2sq"),
        ("query docs.npy --metric=h", "--metric=hamming"),
        ("query docs.npy --device c", "cpu cuda"),
        ("query docs.npy --input-format np", "npy npz"),
        ("vote --format ", "arrow csv jsonl parquet tsv"),
        ("kmeans --starts ", "kmeans++ sample"),
        ("query d", "docs.npy docs.txt"),
        ("query --stats d", "docs.npy docs.txt"),
        ("query docs.npy -q s", "scores.npy shards"),
        ("query docs.npy --ids=docs.t", "--ids=docs.txt"),
        ("query docs.npy -k ", ""),
        ("query docs.npy --where d", ""),
        ("ingest --column year=sc", "year=scores.npy"),
        ("bench --save-data s", "shards"),
        ("bench --workload sixty,na", "sixty,narrow"),
        ("sweep --metric ip,h", "ip,hamming"),
        ("column s", "scan sort sum"),
        ("column --threads 2 arg", "argmin argmax"),
        ("column sort s", "scores.npy shards"),
    ],
)
def test_values_and_operands(line, expected, offers):
    assert offers(f"hrxdb-{line}") == set(expected.split())
