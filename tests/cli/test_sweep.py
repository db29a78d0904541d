"""hrxdb-sweep, and the profiles that it saves. No test looks at how long anything takes."""

import itertools
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import BIN, exact_output, gaussian, json_lines, refused, run

QUICK = ["--device", "cpu", "--samples", 3, "--warmups", 0]
SMALL = ["--generate", 300, "--dims", 24, *QUICK]
SEARCH = ["docs.npy", "-q", "queries.npy", "--device", "cpu"]
PROFILE = Path("profiles/profile-cpu.json")


def sweep(*args, **options):
    return run("sweep", *args, **options).records


def column(points, *keys):
    return [tuple(point[key] for key in keys) if len(keys) > 1 else point[keys[0]] for point in points]


def test_every_point_of_the_grid_is_checked():
    axes = [
        "--generate",
        "200,100",
        "--dims",
        "8,33",
        "--batch",
        "1,9",
        "-k",
        "1,all",
        "--sketch",
        "auto,none",
    ]
    points = sweep(*QUICK, *axes, "--schedule", "")
    assert column(points, "dims", "rows", "batch", "k", "sketch") == [
        (dims, rows, batch, min(k, rows), sketch)
        for dims, rows, batch, k, sketch in itertools.product(
            [8, 33], [100, 200], [1, 9], [1, 999], ["auto", "none"]
        )
    ]
    assert all(point["check"]["passed"] and point["best"] for point in points)
    assert set(column(points, "registers", "shared_bytes", "spill_bytes")) == {(None, None, None)}


@pytest.mark.parametrize("batch", [1, 600])
def test_the_engine_offers_schedules_and_the_fastest_wins(batch, docs):
    outcome = run("sweep", "docs.npy", *QUICK, "--batch", batch)
    default, *others = points = outcome.records
    assert (default["schedule"], outcome.stderr) == ("", "")
    assert len(set(column(others, "schedule"))) == len(others) > 4
    (winner,) = (point for point in points if point["best"])
    assert winner["search"]["median_ms"] == min(point["search"]["median_ms"] for point in points)


def test_axes_multiply_the_named_schedules():
    named = ["--schedule", "isa=portable", "--schedule", ""]
    outcome = run("sweep", *SMALL, *named, "--axis", "scan=panels,sideways", "--axis", "tile_rows=8,16")
    assert column(outcome.records, "schedule") == [
        "",
        "isa=portable,scan=panels,tile_rows=8",
        "isa=portable,scan=panels,tile_rows=16",
        "scan=panels,tile_rows=8",
        "scan=panels,tile_rows=16",
    ]
    assert outcome.records[1]["kernel"].startswith("panels")
    assert outcome.stderr.count("sideways") == 4


def test_gpu_code_is_swept_beside_the_cpu(monkeypatch):
    if not (BIN.parent / "lib/hrxdb/emulator32.so").exists():
        pytest.skip("the emulator was not built")
    monkeypatch.setenv("HRXDB_PROFILES", "profiles")
    options = ["--samples", 1, "--device", "cpu,emulator32", "--sketch", "none,4", "--save"]
    points = sweep(*SMALL, *options, "--schedule", "scan=rows")
    winners = [point for point in points if point["best"]]
    assert column(winners, "sketch") == ["none", "4"] * 2
    assert [point["registers"] is None for point in points] == [True] * 4 + [False] * 4
    assert len({point["kernel"] for point in points[4:]}) == 2
    assert len({point["profile"] for point in winners}) == len(list(Path("profiles").iterdir())) == 2


def test_the_plot_has_a_bar_for_each_point_and_survives_any_name():
    name = "<a&b>\x01\udcff.npy"
    np.save(name, gaussian(50, 8))
    points = sweep(name, *QUICK, "--batch", "1,2", "--schedule", "scan=panels", "--plot", "plot.svg")
    shapes = list(ElementTree.parse("plot.svg").getroot())
    assert sum(r"<a&b>\x01\xff.npy" in (shape.text or "") for shape in shapes) == 2
    bars = [shape for shape in shapes if shape.get("class") in ("other", "best")][2:]  # After the legend.
    assert [bar.get("class") == "best" for bar in bars] == column(points, "best")
    widths = [float(bar.get("width")) for bar in bars]
    times = [point["search"]["median_ms"] for point in points]
    assert widths[1] == pytest.approx(widths[0] * times[1] / times[0], rel=0.02, abs=0.1)


@pytest.mark.parametrize(
    ("args", "status", "saying"),
    [
        (["--batch", "1,,2"], 2, ["--batch", "list"]),
        (["--sketch", "4,5"], 2, ["--sketch"]),
        (["--axis", "threads"], 2, ["--axis"]),
        (["--axis", "nonsense=1,2"], 2, ["nonsense", "tile_rows"]),
        (["--check", 0], 2, ["--check"]),
        (["--dims", "24,25"], 2, ["--dims"]),
        (["--save"], 2, ["HRXDB_PROFILES"]),
        (["--plot", "docs.npy"], 2, ["would replace"]),
        (["--plot", "-"], 2, ["--plot"]),
        (["--plot", "missing/plot.svg"], 1, ["missing/plot.svg"]),
        (["--device", "cuda:99"], 3, []),
    ],
)
def test_refusals(docs, args, status, saying):
    assert refused("sweep", "docs.npy", *QUICK, *args, status=status, saying=saying).stdout == b""


@pytest.fixture
def profile(monkeypatch, docs, queries):
    """A saved profile's JSON, to change and write back. Its one entry is for `queries` in `docs`."""
    monkeypatch.setenv("HRXDB_PROFILES", "profiles")
    sweep(*SMALL, "--batch", 7, "--schedule", "", "--save")
    saved = json.loads(PROFILE.read_text())
    saved["entries"][0]["schedule"] = "scan=panels,tile_rows=16"
    PROFILE.write_text(json.dumps(saved))
    return saved


def tuning(tool, *args, **options):
    stats = json.loads(run(tool, *args, "--stats", **options).stderr)
    return stats["schedule"], stats["profile"]


def test_saving_replaces_only_the_shapes_swept(profile):
    points = sweep(*SMALL, "--batch", "1,50", "--save") + sweep(*SMALL, "--batch", 50, "--save")
    first, _, last = (point for point in points if point["best"])
    entries = json.loads(PROFILE.read_text())["entries"]
    assert entries[0] == profile["entries"][0]
    assert column(entries[1:], "batch", "schedule") == column([first, last], "batch", "schedule")


@pytest.mark.parametrize("tool", ["query", "batch"])
def test_searches_use_the_profile_and_print_the_same(tool, profile, docs, queries):
    outcome = run(tool, *SEARCH, "--stats")
    stats = json.loads(outcome.stderr)
    assert (stats["schedule"], stats["profile"]) == ("scan=panels,tile_rows=16", str(PROFILE))
    assert stats["kernel"].startswith("panels")
    assert outcome.text == exact_output(docs, queries)
    assert tuning(tool, *SEARCH, "--schedule", "scan=rows") == ("scan=rows", None)
    assert tuning(tool, *SEARCH, env={"HRXDB_PROFILES": "none"}) == ("", None)


def test_a_search_with_a_profile_keeps_its_row_offset(profile):
    np.save("queries.npy", np.full((7, 24), 3e38, np.float32))
    shard = [*SEARCH, "--metric", "ip", "--row-offset", 5000, "--stats"]
    tuned = run("batch", *shard, status=1)
    assert "score of row 5" in tuned.text
    assert tuned.stdout == run("batch", *shard, env={"HRXDB_PROFILES": "none"}, status=1).stdout


def test_a_streamed_corpus_uses_no_profile(profile):
    np.save("docs.npy", gaussian(60_000, 24))
    profile["entries"][0]["rows"] = 60_000
    PROFILE.write_text(json.dumps(profile))
    assert tuning("batch", *SEARCH)[1] == tuning("batch", *SEARCH, "--rows", "5:")[1] == str(PROFILE)
    assert tuning("batch", *SEARCH, "--memory", "2M") == ("", None)


@pytest.mark.parametrize("sketch", ["none", "8"])
def test_a_gpu_that_cannot_hold_the_rows_has_only_the_default_schedule(sketch):
    small = ["--generate", 7000, "--dims", 250, "--samples", 1, "--warmups", 0, "--batch", 1]
    points = sweep(*small, "--device", "emulator32", "--memory", "3M", "--sketch", sketch)
    assert [point["schedule"] for point in points] == [""]


def test_the_benchmark_uses_the_profile_unless_given_a_schedule(profile):
    (tuned,) = run("bench", *SMALL, "--batch", 7).records
    assert (tuned["schedule"], tuned["profile"]) == ("scan=panels,tile_rows=16", str(PROFILE))
    (plain,) = run("bench", *SMALL, "--batch", 7, "--schedule", "").records
    assert (plain["schedule"], plain.get("profile")) == ("", None)


@pytest.mark.parametrize(
    "change",
    [{"rows": 3001}, {"dims": 25}, {"dtype": "f32"}, {"batch": 3}, {"batch": 15}, {"k": 41}, {"sketch": "8"}],
)
def test_an_entry_for_another_job_is_not_used(profile, change):
    profile["entries"][0] |= change
    PROFILE.write_text(json.dumps(profile))
    assert tuning("batch", *SEARCH) == ("", None)


def test_the_nearest_entry_is_used(profile, queries):
    entry = profile["entries"][0] | {"rows": 3000, "k": 3}
    profile["entries"] = [
        entry | {"batch": batch, "schedule": f"scan=panels,tile_rows={batch}"}
        for batch in (1, 4, 8, 12, 1024)
    ]
    PROFILE.write_text(json.dumps(profile))
    assert tuning("batch", *SEARCH)[0] == "scan=panels,tile_rows=8"
    stream = ["docs.npy", "--device", "cpu"]
    assert tuning("query", *stream, stdin=json_lines(queries))[0] == "tile_rows=1"
    assert tuning("batch", *stream, stdin=json_lines(queries))[0] == "scan=panels,tile_rows=1024"


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ('"format": 1', '"format": 2', "format 2"),
        ('"version": "', '"version": "9', "version"),
        ('"chip": "', '"chip": "another\\n', "another"),
        ('"entries"', '"exits"', "entries"),
        ('"entries": [', '"entries": [{}, ', "dims"),
        ('"entries": [', '"entries": [3, ', "entries"),
        ('"k": 10', '"k": 0', '"k"'),
        ('"k": 10', '"k": -1', '"k"'),
        ('"f16"', '"f17"', "dtype"),
        ("]}", "", "JSON"),
        ("tile_rows", "nonsense", "nonsense"),
        ("tile_rows=16", "isa=abacus", "abacus"),
    ],
)
def test_a_stale_or_broken_profile_is_ignored_with_a_warning(profile, docs, queries, old, new, saying):
    PROFILE.write_text(json.dumps(profile).replace(old, new))
    outcome = run("batch", *SEARCH)
    (warning,) = outcome.stderr.splitlines()
    assert f"{PROFILE}: profile ignored" in warning
    assert saying in warning
    assert outcome.text == exact_output(docs, queries)


def test_saving_renews_a_broken_profile(profile):
    PROFILE.write_text("rubbish")
    sweep(*SMALL, "--batch", 7, "--save")
    assert tuning("batch", *SEARCH)[1] == str(PROFILE)


@pytest.mark.parametrize(("config", "folder"), [("{}/xdg", "xdg"), ("", ".config"), ("relative", ".config")])
def test_profiles_live_in_the_users_configuration(tmp_path, config, folder):
    env = {"HRXDB_PROFILES": "", "HOME": str(tmp_path), "XDG_CONFIG_HOME": config.format(tmp_path)}
    sweep(*SMALL, "--schedule", "", "--save", env=env)
    assert list(tmp_path.rglob("*.json")) == [tmp_path / folder / "hrxdb/profile-cpu.json"]
