"""Write the encoder's lessons into a new folder. Usage: prepare.py TRACES FOLDER"""

import pickle
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from asked import note_questions
from bundle import write_bundle
from sources import all_examples, training_files

from sayso.models.claim_encoder import BASES

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    traces, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True)
    examples = all_examples(training_files(traces), [note_questions])
    (folder / "examples.pickle").write_bytes(pickle.dumps(examples))
    for language in BASES:
        (folder / language).mkdir()
        write_bundle(examples, language, folder / language)
    print(f"Wrote the lessons of {len(examples):,} calls into {folder}")
