"""How the files in files/ were made."""

from pathlib import Path

import hrx_spec
import numpy as np
from harness import gaussian, json_lines, run, write_lines
from transcript import TOOLS, options_of

# Every kind of section: sketches, ids that repeat or are missing, and each type of column, with nulls.
wide = gaussian(150, 32, seed=1, dtype=np.float32).round(2) + 0.5
wide[7] = 0
records = [
    {
        "id": f"r{row % 148}",
        "vector": vector,
        "n": row - 9,
        "x": row / 8,
        "tag": "abc"[row % 3],
        "odd": row % 2 == 1,
    }
    for row, vector in enumerate(wide)
]
records[9] = {"vector": wide[9]}
records[11]["vector"] = None
run("ingest", "-", "--keep", "n,x,tag,odd", "--skip-bad", "-o", "wide.hrx", stdin=json_lines(records))
np.save("wide-queries.npy", gaussian(3, 32, seed=2) + np.float16(0.5))

# Every type of value. No tool writes bf16, but the format allows it.
narrow = np.float32([[1, 2, 3], [-0.1, 100, 0], [127, 1 / 3, -128], [4, 4, 5], [9, 0, 1], [0, 7, 7]])
for name, values in {"f32": narrow, "i8": np.int8(narrow), "u8": np.int8(narrow).view(np.uint8)}.items():
    np.save("values.npy", values)
    run("ingest", "values.npy", *["--store", "f32"] * (name == "f32"), "-o", f"{name}.hrx")
hrx_spec.write("bf16.hrx", np.uint16(narrow.view(np.uint32) >> 16), dtype="bf16")
Path("values.npy").unlink()
run("ingest", "-", "-o", "empty.hrx")

# Every type of index, and each metric's kind of term.
run("index", "wide.hrx", "--type", "ivf-pq", "--lists", 4, "--code-bytes", 4, "-o", "wide.ivf-pq.hrxi")
run("index", "wide.hrx", "--type", "ivf-flat", "--lists", 8, "--metric", "l2", "-o", "wide.ivf-flat.hrxi")
run("index", "wide.hrx", "--type", "binary", "--code-bytes", 24, "--seed", 5, "-o", "wide.binary.hrxi")
for metric in "l2", "ip":
    run("index", "f32.hrx", "--lists", 2, "--metric", metric, "-o", f"f32.ivf-pq-{metric}.hrxi")

# Inputs for the transcript.
vectors = np.float32([[1, 0, 0], [0.9, 0.1, 0], [0, 2, 0], [0, 3, 4], [-1, 0, 0.5], [1, 0, 0]])
ids = ["sun", "star", "moon", "tide", "night", "sun"]
years, languages = [2019, 2021, 2022, None, 2020, 2024], ["en", "en", "de", "fr", "de", "en"]
fields = zip(ids, vectors.astype(str).astype(float), years, languages, strict=True)
Path("docs.jsonl").write_text(
    json_lines(dict(zip(["id", "vector", "year", "lang"], row, strict=True)) for row in fields)
)
run("ingest", "docs.jsonl", "--keep", "year,lang", "-o", "docs.hrx")
np.save("docs.npy", vectors)
vectors.tofile("docs.raw")
write_lines("ids.txt", ids)

queries = np.float32([[1, 1, 0], [0, 1, 2]])
np.save("queries.npy", queries)
queries.tofile("queries.raw")
Path("queries.jsonl").write_text(
    json_lines({"id": name, "vector": q} for name, q in zip(["sun", "q2"], queries, strict=True))
)
for part, rows in enumerate(["0:3", "3:6"]):
    run("batch", "docs.hrx", "-q", "queries.jsonl", "-k", 2, "--rows", rows, "-o", f"part-{part}.jsonl")
write_lines("numbers.txt", [3, 1, 4, 1, 5, 9, 2, 6])
write_lines("labels.txt", [0, 0, 1, 1, 0, 2, 2, 0])
write_lines("options.txt", [" ".join([tool, *options_of(tool)]) for tool in TOOLS])
