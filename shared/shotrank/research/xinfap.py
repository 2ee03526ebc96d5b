"""Extended inferred AP (Yilmaz, Kanoulas and Aslam 2008), as NIST's sample_eval.pl has it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from shotrank.errors import ShotrankError

SMOOTHING = 1e-5

Judgements = Mapping[str, tuple[str, int]]
"""By shot id, its stratum and its relevance: above 0 relevant, 0 not, below 0 unjudged."""


@dataclass(frozen=True)
class RunScore:
    mean: float
    topics: dict[str, float]


class _Tally:
    """Shots by stratum."""

    def __init__(self) -> None:
        self.listed: Counter[str] = Counter()
        self.judged: Counter[str] = Counter()
        self.relevant: Counter[str] = Counter()

    def add(self, stratum: str, relevance: int, count: int = 1) -> None:
        self.listed[stratum] += count
        self.judged[stratum] += count * (relevance >= 0)
        self.relevant[stratum] += count * (relevance > 0)

    def expected_relevant(self) -> float:
        return sum(
            listed * (self.relevant[stratum] + SMOOTHING) / (self.judged[stratum] + 3 * SMOOTHING)
            for stratum, listed in self.listed.items()
        )


def score_run(
    qrels: Mapping[str, Judgements], run: Mapping[str, Mapping[str, float]], depth: int = 2000
) -> RunScore:
    """Score the topics that both have."""
    topics = sorted(qrels.keys() & run.keys(), key=lambda topic: (len(topic), topic))
    if not topics:
        raise ShotrankError(
            f"The run's topics (such as {next(iter(run), None)!r}) are not among those judged "
            f"(such as {next(iter(qrels), None)!r}). Number them alike."
        )
    scores = {topic: xinfap(qrels[topic], run[topic], depth) for topic in topics}
    return RunScore(fmean(scores.values()), scores)


def xinfap(judgements: Judgements, scores: Mapping[str, float], depth: int = 2000) -> float:
    """One topic's estimate, which can exceed 1. Ties rank by descending shot id."""
    weights, n_relevant = infer_relevant(judgements)
    ranking = sorted(scores, key=lambda shot: (scores[shot], shot), reverse=True)[:depth]
    above, total = _Tally(), 0.0
    for rank, shot in enumerate(ranking, start=1):
        if shot in judgements:
            stratum, relevance = judgements[shot]
            if relevance > 0:
                total += weights[stratum] * (1 + above.expected_relevant()) / rank
            above.add(stratum, relevance)
    return total / min(n_relevant, depth) if n_relevant else 0.0


def infer_relevant(judgements: Judgements) -> tuple[dict[str, float], float]:
    """How many shots a judged one stands for in each stratum, and how many are relevant in all."""
    pool = _Tally()
    for (stratum, relevance), count in Counter(judgements.values()).items():
        pool.add(stratum, relevance, count)
    weights = {name: pool.listed[name] / judged for name, judged in pool.judged.items() if judged}
    return weights, sum(weight * pool.relevant[name] for name, weight in weights.items())
