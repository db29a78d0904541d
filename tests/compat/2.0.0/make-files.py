"""How the files in files/ were made."""

import struct
from pathlib import Path

import numpy as np
from harness import gaussian, json_lines, run, write_lines

# The checksums of pages and of the rows, and the field that a column came from.
wide = gaussian(40, 32, seed=1)
records = [{"id": f"r{row}", "vector": vector, "meta": {"n": row}} for row, vector in enumerate(wide)]
run("ingest", "-", "--keep", "n=meta.n", "-o", "paged.hrx", stdin=json_lines(records))
run("index", "paged.hrx", "--type", "ivf-flat", "--lists", 2, "-o", "paged.ivf-flat.hrxi")

# The names of the values, and a metric.
Path("songs.csv").write_text("id,tempo,energy\nslow,0.25,0.5\nfast,2.5,1.5\n")
run("ingest", "songs.csv", "-o", "named.hrx")
header = struct.pack("<4siqqq?iQ", b"IxFI", 2, 2, 1 << 20, 1 << 20, True, 0, 4)
Path("flat.faiss").write_bytes(header + np.float32([[1, 0], [3, 4]]).tobytes())
run("ingest", "flat.faiss", "-o", "metric.hrx")

# A column of JSON.
records = [
    {"id": name, "vector": [1, row], "tags": ["all", name], "stars": row} for row, name in enumerate("abcd")
]
run("ingest", "-", "--keep", "tags,stars", "-o", "tagged.hrx", stdin=json_lines(records))

# Documents of several vectors.
np.save("tokens.npy", np.float32([[1, 0], [0, 1], [-1, -2], [3, 0], [0, -1], [0.5, 0.5]]))
write_lines("lengths.txt", [2, 1, 3])
run("ingest", "tokens.npy", "--lengths", "lengths.txt", "-o", "documents.hrx")

# Inputs for the transcript.
Path("shards").mkdir()
for number in 2, 10:
    np.save(f"shards/e{number}.npy", np.float32([[number, 1]]))
write_lines("ids.txt", "ab")
Path("counting.csv").write_text("0,1\n-0.5,1.5\n")
