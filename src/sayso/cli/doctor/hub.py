"""Which models are on this disk, by the layout of the Hugging Face cache."""

import json
import os
from pathlib import Path
from typing import Any

from sayso.cli.doctor.finding import Finding
from sayso.models.encoder import _FILES, _REVISIONS

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_TOKENIZERS = ("tokenizer.json", "tokenizer.model", "vocab.json")
_GENERATORS = ("ForCausalLM", "LMHeadModel")


def check_encoder(name: str, purpose: str, is_pooled: bool = True) -> Finding:
    """An encoder counts only at the revision that Sayso loads."""
    revision = _REVISIONS.get(name)
    folder = _snapshot(name, revision)
    files = [file for file in _FILES if is_pooled or "Pooling" not in file]
    if all(_is_file(folder / file) for file in files):
        return Finding(name, True, f"on disk; for {purpose}")
    command = " ".join(["hf download", name, *files, *(["--revision", revision] if revision else [])])
    return Finding(name, False, f"not on disk; for {purpose}", f"its first use downloads it, or: {command}")


def check_generator(name: str) -> Finding:
    """The model `hf/NAME`, in a folder or in the cache."""
    is_folder = os.path.isdir(name)  # noqa: PTH112 (Path.is_dir can raise)
    lacking = _lacking(Path(name) if is_folder else _snapshot(name))
    if lacking is None:
        return Finding(f"hf/{name}", True, "on disk")
    if is_folder:
        return Finding(
            f"hf/{name}", False, f"the folder has no {lacking}", "name a model that is saved whole"
        )
    cure = f"its first use downloads it, or: hf download {name}"
    return Finding(f"hf/{name}", False, f"its {lacking} is not on disk", cure)


def cached_generators() -> list[str]:
    """The names of the text generation models in the cache."""
    names = (path.name.removeprefix("models--").replace("--", "/") for path in _cache().glob("models--*"))
    return sorted(name for name in names if _generates(_snapshot(name)))


def _generates(folder: Path) -> bool:
    kinds = _read(folder / "config.json").get("architectures")
    return isinstance(kinds, list) and any(str(kind).endswith(_GENERATORS) for kind in kinds)


def _lacking(folder: Path) -> str | None:
    """A download that was cut off leaves some of the files."""
    shards = _read(folder / f"{_WEIGHTS[0]}.index.json") or _read(folder / f"{_WEIGHTS[1]}.index.json")
    places = shards.get("weight_map")
    weights = [(str(file),) for file in places.values()] if isinstance(places, dict) else [_WEIGHTS]
    for choices in dict.fromkeys([("config.json",), _TOKENIZERS, *weights]):
        if not any(_is_file(folder / file) for file in choices):
            return choices[0]
    return None


def _cache() -> Path:
    """The variables in the order that huggingface_hub reads them."""
    home = os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    hub = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(os.path.expandvars(hub)).expanduser()


def _snapshot(name: str, revision: str | None = None) -> Path:
    folder = _cache() / f"models--{name.replace('/', '--')}"
    try:
        return folder / "snapshots" / (revision or (folder / "refs" / "main").read_text("ascii").strip())
    except (OSError, ValueError):
        return folder / "snapshots" / "main"


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file can raise)


def _read(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
