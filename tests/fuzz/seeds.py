"""Writes small valid inputs for each fuzz target: seeds.py TOOLS_FOLDER OUTPUT_FOLDER."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROWS = np.float32([[0.5, -1.25, 2], [3, 4e-7, 5]])
IDS = np.array(["a", "é"])
# A zstd frame that holds "[1,2,3]\n" in one raw block.
ZSTD = b"\x28\xb5\x2f\xfd\x20\x08\x41\0\0[1,2,3]\n"

JSON = [
    '[1,2.5,-3e-2]\n\n{"id":7,"text":"\\"]\\u00e9","vector":[1,NaN,3]}\r\n{"id":null,"vector":null}',
    '[{"a":{"b":"x"},"emb":[1,2,3]},\n {"_id":{"$oid":"5"},"emb":"[1,2,3]"}]',
    '{\n  "data": [\n    {"index":1,"embedding":"AACAPwAAAEAAAEBA"},{"index":0,"embedding":[1,2,3]}]\n}\n',
    '{"custom_id":"1","response":{"body":{"data":[{"embedding":[1,2,3]}]}},"error":{"message":"m"}}',
    '{"model":"m","ids":["a","b"],"embeddings":[[1,2,3],[4,5,6]]}{"embedding":[1,2,3],"k":1,"x":true}',
    '{"a":[1,2,3],"b":[4,5,6],"c":null}',
    '{"a":{"text":"x","vector":[1,2,3]},"b":{"id":"c","vector":{"0":4,"1":5,"2":6}}}',
    '{"id":{"0":"a","1":"b"},"embedding":{"0":[1,2,3],"1":[4,5,6]}}',
    '{"embedding_dict":{"a":[1,2,3],"b":[4,5,6]},"metadata_dict":{"a":{"n":1}}}',
]
RULES = (
    '{"like_row":0,"k":"all","min_score":-1,"only_rows":[0, 0],"score_rows":0,"exclude_ids":[]}\n'
    '{"vector":[1,2,3],"max_score":1e9,"exclude_rows":[0,"0"],"only_ids":[7,"a"]}\n{"like_id":"a"}'
)
TABLES = [
    ',word,embedding\n0,"a,""b","[0.5 1.\n 2.]"\n1,c,"[np.float32(1), np.float32(2), np.float32(3)]"\n',
    "Title\r\n\r\nid;e0;e1;e2\r\na;0,5;1;2\r\n;;;\r\nb;1,5;2;3\r\n",
    "0,1,2\n0.5,1.5,2.5\n7,1.5,2.5\n",
    'a:[1, 2, 3]\nb:"tensor([1., 2., ..., 3.])"\n',
]
TABS = ['1\ta\\tb\t[1,2,3]\n2\t\\N\t{4,5,6}\n3\t"\t\\N\n\\.\n', 'x\ty\tz\n"a\tb"\t0.5\t1.5\n']
RESULTS = [
    '{"query":0,"query_id":"q","hits":[{"row":4,"id":"a","score":0.5,"group":1,"fields":{"x":"y"}}],'
    '"scored":[{"row":1,"score":null}],"part":{"rows":[0,9],"metric":"ip","k":2}}\n{"query":1,"error":"e"}\n',
    "0\tq\t1\t4\ta\\tb\t0.5\n0\tq\t2\t1\t1\t0.25\n",
    "q Q0 a 1 -0.5 run\nq Q0 7 2 -1 run\n",
]
# Each ends in the byte that picks its suffix and whether it lists ids or rows; see fuzz_list().
LISTS = [
    b'a\n\n "7"\r\n7.0\nb\\tc\nx,7\0',
    b"# rows\n3\n4.0\n5e0\4",
    b',id,score\n0,"a,b",1\n1,7,2\n\1',
    b"row\tx\n3\ta\n\6",
    b'["a",7,null,[8]]\n{"id":"b","n":1}\n{"ids":["c"]}\n{"0":"d","1":"e"}\3',
]
WORDS = [b"2 3\na 1 2 3 \n. . . 4 5 6\n", b"2 3\na " + ROWS[0].tobytes() + b"\nb " + ROWS[1].tobytes()]


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def safetensors():
    header = json.dumps(
        {
            "__metadata__": {"a": "b"},
            "embedding": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]},
            "id": {"dtype": "I64", "shape": [2], "data_offsets": [24, 40]},
        }
    ).encode()
    return struct.pack("<Q", len(header)) + header + ROWS.tobytes() + struct.pack("<2q", 7, 9)


def pgcopy():
    row = struct.pack(">hiii1sihh3f", 3, 4, 7, 1, b"a", 16, 3, 0, *ROWS[0])
    return b"PGCOPY\n\xff\r\n\0" + bytes(8) + 2 * row + b"\xff\xff"


def faiss():
    def header(tag):
        return tag + struct.pack("<iqqq?i", 3, 2, 1 << 20, 1 << 20, True, 1)

    flat = header(b"IxF2") + struct.pack("<Q", ROWS.size) + ROWS.tobytes()
    binary = b"IBxF" + struct.pack("<iiq?iQ", 16, 2, 2, True, 1, 4) + b"abcd"
    return [flat, header(b"IxMp") + flat + struct.pack("<Q2q", 2, 7, 9), binary]


def hrx(tools):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.hrx")
        lines = b'{"id":"a","n":1,"vector":[1,2,3]}\n{"id":"a","vector":[4,5,6]}\n'
        subprocess.run(
            [tools / "hrxdb-ingest", "-", "--keep", "id,n", "-o", path],
            input=lines,
            check=True,
            capture_output=True,
        )
        return path.read_bytes()


def index(tools, *options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.hrxi")
        command = [tools / "hrxdb-index", "-", "-o", path, *options]
        subprocess.run(command, input=saved(np.save, ROWS), check=True, capture_output=True)
        return path.read_bytes()


def seeds(tools):
    arrays = [ROWS, ROWS[0], np.asfortranarray(ROWS), ROWS.astype(">f8"), ROWS.astype("i1")]
    found = {
        "json": JSON,
        "csv": TABLES,
        "tsv": TABS,
        "pgvector": TABS,
        "text": ["# x\n1 2.5  3\n4 5.5 6\n"],
        "word2vec": WORDS,
        "glove": ["a 1 2 3\n1,000 4 5 6\n"],
        "pgcopy": [pgcopy()],
        "npy": [saved(np.save, array) for array in arrays],
        "npz": [saved(save, id=IDS, embedding=ROWS) for save in (np.savez, np.savez_compressed)],
        "safetensors": [safetensors()],
        "faiss": faiss(),
        "fvecs": [b"".join(struct.pack("<i", 3) + row.tobytes() for row in ROWS)],
        "bin": [struct.pack(shape, 2, 3) + ROWS.tobytes() for shape in ("<2I", "<2Q")],
        "hrx": [hrx(tools)],
    }
    wrapped = [gzip.compress(JSON[0].encode(), mtime=0), ZSTD, TABLES[1].encode("utf-16")]
    return found | {
        "detect": [seed for name, group in found.items() if name != "hrx" for seed in group] + wrapped,
        "queries": [*JSON, RULES, "1 2 3\n1,2,3\n", *found["npy"]],
        "results": [
            *RESULTS,
            saved(np.save, np.int64([[4, 1], [2, -1]])),
            struct.pack("<6i", 2, 4, 1, 2, 2, -1),
            struct.pack("<6i4f", 2, 2, 4, 1, 2, -1, 0.5, 1, 1, 2),
        ],
        "ids": ["\ufeffa\r\n\nb", "a\nb\n".encode("utf-16")],
        "lists": [*LISTS, saved(np.save, IDS) + b"\0", saved(np.save, np.float32([3, 7])) + b"\4"],
        "where": [
            "i >= 7 and not (s in ('a', \"b\") or `f` is not null)",
            "b or 1e3 < f or i not between -1 and 2",
        ],
        "columns": [
            '{"id":"x","a":1.5,"vector":[1]}\n{"id":"x","a":2,"vector":[2]}',
            "a;e0;e1\n1,5;0,5;1\nNA;2;3\n",
        ],
        "index": [
            index(tools, "--lists", "2", "--code-bytes", "2"),
            index(tools, "--type", "ivf-flat", "--metric", "l2"),
            index(tools, "--type", "binary", "--metric", "ip"),
        ],
        "number": ["-0.12345678901234567890123456e-5", "16777217", "array([1., 2.])", "AACAPw=="],
    }


def main():
    tools, output = map(Path, sys.argv[1:])
    for target, group in seeds(tools).items():
        (output / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(group):
            content = seed.encode() if isinstance(seed, str) else seed
            no_options = b"" if target == "lists" else b"\0"
            (output / target / f"seed-{number}").write_bytes(content + no_options)


if __name__ == "__main__":
    main()
