"""The shots that a concept scores on either side of some score, of all that there are."""

import sqlalchemy as sa

from shotrank.store.public import shot_scores

_score = shot_scores.c


def around(db: sa.Connection, concept: str, score: float, n: int) -> tuple[int, dict[str, float]]:
    """How many reach the score, and the `n` nearest on each side of it, the best first."""
    own = sa.select(_score.shot_id, _score.score).where(_score.concept == concept).limit(n)
    above = own.add_columns(sa.func.count().over()).where(_score.score >= score)
    least = db.execute(above.order_by(_score.score, _score.shot_id.desc())).all()
    below = own.where(_score.score < score).order_by(_score.score.desc(), _score.shot_id)
    found = {row.shot_id: row.score for row in (*reversed(least), *db.execute(below))}
    return least[0][-1] if least else 0, found
