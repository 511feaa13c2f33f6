"""Train the action guard's scorer, and write its weights into the package. Usage: train_scorer.py FOLDER

It learns from the folder's labelled traces, the packaged cases, and the twins of both. It is seeded.
"""

import json
import sys
from pathlib import Path

from sources import all_examples, training_files

from sayso.learning.fit import fit

WEIGHTS = Path(__file__).parents[1] / "src/sayso/guards/action/weights.json"

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    examples = all_examples(training_files(Path(sys.argv[1])))
    fitted = fit(examples)
    WEIGHTS.write_text(json.dumps(fitted, indent=1) + "\n", encoding="utf-8")
    print(f"Fitted {len(fitted['weights'])} weights to {len(examples):,} examples, and wrote {WEIGHTS}")
