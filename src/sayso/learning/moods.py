"""Fit moods.json to clauses.toml. Usage: python -m sayso.learning.moods"""

import json
import random
import re
import tomllib
from collections import Counter
from itertools import chain
from pathlib import Path

from sayso.guards.action.semantic.moods import MOODS, WEIGHTS, cues
from sayso.models.encoder import DEFAULT_ENCODER, load_encoder

_FRAMES_PER_ACT = 2
# Below 1, so that the vector, which carries over to other languages, does most of the work.
_CUE_SCALE = 0.2


def _split(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[|\n]", text.strip())]


def examples() -> list[tuple[str, str, str]]:
    """Each clause, its mood, and the row or act that it came from."""
    data = tomllib.loads(Path(__file__).with_name("clauses.toml").read_text(encoding="utf-8"))
    rows = data["rows"].strip().splitlines()
    found = [(text, mood, row) for row in rows for text, mood in zip(_split(row), MOODS, strict=True)]
    draw = random.Random(0)
    for act in _split(data["acts"]):
        for mood in MOODS:
            frames = draw.sample(_split(data["frames"][mood]), _FRAMES_PER_ACT)
            found += [(frame.format(act), mood, act) for frame in frames]
    # People often leave the question mark out.
    return [(t.rstrip(" ?？") if draw.random() < 0.25 else t, mood, row) for t, mood, row in found]


def main() -> None:
    """Print the cross-validated accuracy, and write the weights."""
    import numpy as np
    from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
    from sklearn.model_selection import GroupKFold, cross_val_predict  # type: ignore[import-untyped]

    texts, moods, groups = zip(*examples(), strict=True)
    vectors, labels = load_encoder().encode(texts), [MOODS.index(mood) for mood in moods]
    own = [cues(text) for text in texts]
    common = sorted(cue for cue, count in Counter(chain(*own)).items() if count > 1)
    features = np.hstack([vectors, [[_CUE_SCALE * (cue in found) for cue in common] for found in own]])
    model = LogisticRegression(C=20, max_iter=2000)
    guesses = cross_val_predict(model, features, labels, groups=groups, cv=GroupKFold(10))
    print(f"{sum(guesses == labels)} of {len(labels)} right, in ten-fold cross-validation by row")
    weights, width = model.fit(features, labels).coef_.T, vectors.shape[1]
    stored = {
        "version": 1,
        "encoder": DEFAULT_ENCODER,
        "biases": model.intercept_.round(3).tolist(),
        "weights": weights[:width].round(3).tolist(),
        "cues": dict(zip(common, (weights[width:] * _CUE_SCALE).round(3).tolist(), strict=True)),
    }
    WEIGHTS.write_text(json.dumps(stored, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
