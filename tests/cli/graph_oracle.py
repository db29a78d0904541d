"""What hrxdb-graph should print: the definitions, applied to a whole matrix of scores."""

import numpy as np
from harness import exact_scores, run

JOBS = ["--pairs", "--dedup", "--components"]


def clustered(count=240, dims=8, seed=0):
    """Small integers, so that scores tie, around a few centres. Some rows are copies, and one is zero."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(-4, 5, (count // 8, dims))[rng.integers(count // 8, size=count)]
    rows += rng.integers(-1, 2, (count, dims))
    rows[rng.integers(count, size=count // 10)] = rows[rng.integers(count, size=count // 10)]
    rows[count // 3] = 0
    return rows.astype(np.float16)


class Oracle:
    def __init__(self, rows, metric="cosine", low=-np.inf, high=np.inf, left_out=()):
        if metric == "hamming":
            self.scores = np.float32(np.unpackbits(rows[:, None] ^ rows[None], axis=2).sum(axis=2))
        else:
            with np.errstate(invalid="ignore"):
                self.scores = exact_scores(rows, rows, metric) + np.float32(0)
        self.costs = -self.scores if metric in ("cosine", "ip") else self.scores
        self.rows = np.setdiff1d(np.arange(len(rows)), left_out).tolist()
        self.close = (self.scores >= np.float32(low)) & (self.scores <= np.float32(high))
        self.close[list(left_out), :] = self.close[:, list(left_out)] = False
        np.fill_diagonal(self.close, False)

    def score(self, a, b):
        return float(np.format_float_positional(self.scores[a, b]))

    def ranked(self, row, among):
        return among[np.argsort(self.costs[row, among], kind="stable")].tolist()

    def neighbours(self, k, first=False):
        records = []
        for row, close in enumerate(self.close):
            itself = [row] if first and row in self.rows and not np.isnan(self.scores[row, row]) else []
            hits = (itself + self.ranked(row, np.flatnonzero(close)))[:k]
            records.append({"query": row, "hits": [{"row": b, "score": self.score(row, b)} for b in hits]})
        return records

    def pairs(self):
        found = np.argwhere(np.triu(self.close)).tolist()
        return [{"a": a, "b": b, "score": self.score(a, b)} for a, b in found]

    def dedup(self):
        kept = np.zeros(len(self.close), bool)
        records = []
        for row in self.rows:
            twins = self.ranked(row, np.flatnonzero(self.close[row] & kept))
            kept[row] = not twins
            twin = {"twin": twins[0], "score": self.score(row, twins[0])} if twins else {}
            records.append({"row": row, "keep": not twins} | twin)
        return records

    def components(self):
        labels = np.full(len(self.close), -1)
        for row in self.rows:
            reached = [row] if labels[row] < 0 else []
            while len(reached):
                labels[reached] = row
                reached = np.flatnonzero(self.close[reached].any(axis=0) & (labels < 0))
        return [{"row": row, "component": labels[row]} for row in self.rows]

    def of(self, job):
        return getattr(self, job.removeprefix("--"))()


def graph(*arguments, **options):
    return run("graph", "rows.npy", *arguments, **options)


def in_batches_of(size):
    return ["--device", "cpu", "--schedule", f"pass_queries={size}"]


def saved(rows):
    """As the corpus that graph() searches."""
    np.save("rows.npy", rows)
    return rows


def exact_matches(left, right, k=4, left_out=()):
    """What --match should print. Rows without a cosine take no part."""
    with np.errstate(invalid="ignore"):
        cosines = exact_scores(right, left, "cosine") + np.float32(0)
    cosines[list(left_out)] = np.nan
    sides = [cosines, cosines.T]
    nearest = [
        [[j for j in np.argsort(-row, kind="stable")[:k].tolist() if not np.isnan(row[j])] for row in side]
        for side in sides
    ]
    means = [
        [
            np.cumsum(row[best], dtype=float)[-1] / len(best) if best else np.nan
            for row, best in zip(*lists, strict=True)
        ]
        for lists in zip(sides, nearest, strict=True)
    ]
    divisors = np.add.outer(*means) / 2
    margins = np.float32(cosines / np.where(divisors > 0, divisors, np.nan))

    def proposal(row, best):
        return max((j for j in sorted(best) if not np.isnan(row[j])), key=lambda j: row[j], default=None)

    def printed(score):
        return float(np.format_float_positional(score))

    proposals = ((a, proposal(margins[a], best)) for a, best in enumerate(nearest[0]))
    return [
        {"a": a, "b": b, "score": printed(cosines[a, b]), "margin": printed(margins[a, b])}
        for a, b in proposals
        if b is not None and proposal(margins[:, b], nearest[1][b]) == a
    ]
