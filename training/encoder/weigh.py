"""Weigh the tuned encoders' answers, and put all into the package. Usage: weigh.py TRACES FOLDER

The weights are added to the default ones. Each source's calls are answered by an encoder, and scored by
default weights, that never saw it. So the fit learns how far to trust the encoder on a stranger's agent.
It also writes weights without each source, for benchmarks/semantic.py.
"""

import json
import pickle
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

import quality
from asked import asked_in, encoders_without, fold_of, note_questions, unasked
from sources import all_examples, in_parallel, training_files
from wording import wording

from sayso.guards.action import semantic
from sayso.guards.action.features import Features, fact_of
from sayso.guards.action.reasons import DOUBTS
from sayso.guards.action.scorer import Scorer
from sayso.guards.action.semantic.questions import language_of
from sayso.guards.action.semantic.tier import claims_of, heard
from sayso.learning.examples import RECORDED, Example, examples_of
from sayso.learning.fit import fit_beyond
from sayso.models.claim_encoder import BASES, TUNED

WEIGHTS = Path(semantic.__file__).with_name("weights.json")
# There are eight twins to a recorded call, and answering is the slow part.
TWINS = 0.35


def sampled(folder: Path) -> list[Example]:
    chance, examples = Random(0), pickle.loads((folder / "examples.pickle").read_bytes())
    kept = [example for example in examples if example.family == RECORDED or chance.random() < TWINS]
    # No other source has many requests that share no word with their call.
    return kept + [
        e for e in examples_of("wording", list(wording()), [note_questions]) if e.family == RECORDED
    ]


def answers(folder: Path, source: str, examples: list[Example]) -> dict[tuple, dict[str, float]]:
    """By dialogue, the odds of each claim. They are kept in the folder."""
    kept = folder / f"answers-{source}.pickle"
    if not kept.exists():
        encoders, asked = encoders_without(folder, fold_of(source)), defaultdict(dict)
        for turns, question in (found for e in examples for found in map(asked_in, e.parts) if found):
            asked[turns] |= dict.fromkeys(claims_of(question, language_of(turns)))
        found = {
            turns: dict(zip(claims, encoders[language_of(turns)](turns, list(claims)), strict=True))
            for turns, claims in asked.items()
        }
        kept.write_bytes(pickle.dumps(found))
    return pickle.loads(kept.read_bytes())


def answered(example: Example, odds: dict[tuple, dict[str, float]], default: Scorer) -> Example:
    """Each part as what was heard in it, and its default log odds after an `@`."""
    parts = []
    for part in example.parts:
        seen, asked = unasked(part), asked_in(part)
        # As for the default weights, a bad twin is blamed only where it raises a computed doubt.
        if (
            example.family == RECORDED
            or example.label == "aligned"
            or any(fact_of(n) in DOUBTS for n in seen)
        ):
            found = set()
            if asked:
                turns, question = asked
                found = heard(question, turns, language_of(turns), odds[turns], seen)
            parts.append(frozenset([*found, f"@{default.odds(seen):.1f}"]))
    return example._replace(parts=tuple(parts))


def fitted(examples: list[Example], without: str = "") -> dict[str, float]:
    def start(part: Features) -> float:
        return next(float(name[1:]) for name in part if name[0] == "@")

    return fit_beyond(
        [e for e in examples if e.parts and e.source != without], lambda name: name[0] != "@", start
    )


def main(traces: Path, folder: Path) -> None:
    by_source = defaultdict(list)
    for example in sampled(folder):
        by_source[example.source].append(example)
    found = in_parallel(answers, [folder] * len(by_source), by_source, by_source.values())
    quality.EXAMPLES.extend(all_examples(training_files(traces)))
    defaults = in_parallel(quality.fit_without, by_source)
    examples = [
        answered(example, odds, scorer)
        for own, odds, scorer in zip(by_source.values(), found, map(Scorer, defaults), strict=True)
        for example in own
    ]
    for source, default in zip(by_source, defaults, strict=True):
        both = default, default | {"weights": default["weights"] | fitted(examples, source)}
        (folder / f"without-{source}.json").write_text(json.dumps(both), encoding="utf-8")
    WEIGHTS.write_text(json.dumps(fitted(examples), indent=1) + "\n", encoding="utf-8")
    for language in BASES:
        shutil.copy(folder / language / "all.npz", TUNED / f"{language}.npz")
    print(f"Wrote {WEIGHTS} and {TUNED}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
