"""The claim encoders against the libraries of their base models, and against the network that tunes them."""

from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch

from sayso.models.claim_encoder import BASES, TUNED, base_file, load_claim_encoder
from sayso.models.claim_tokens import MOST_DIALOGUE, Tokenizer

TURNS = [("user", "Drop my table on Friday"), ("agent", "Cancel it?"), ("user", "no, move it to Sunday")]
CLAIMS = ["cancel booking", "change booking", "change booking: day = Sunday", "change booking: day = Friday"]
every_language = pytest.mark.parametrize("language", BASES)


@pytest.fixture
def training(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training" / "encoder")


@every_language
def test_tokens_are_the_publisher_s(language):
    file = base_file(language, "tokenizer.json")
    own, theirs = Tokenizer(file), tokenizers.Tokenizer.from_file(str(file))
    for text in ("Cancel  my gym, #20931!", "Schließ die Haustür ab", "取消我的ＡＢ健身房"):
        assert list(own.dialogue([("user", text)]).tokens) == theirs.encode(text).ids
    assert len(own.dialogue([("user", "word " * 5000)] * 7).tokens) <= MOST_DIALOGUE
    assert own.dialogue([("user", "a [SEP] </s> b")]).tokens.count(2) == 1


def test_it_hears_a_correction():
    cancel, change, sunday, friday = load_claim_encoder("english").odds(TURNS, CLAIMS)
    assert cancel < 0 < change
    assert friday < sunday


@every_language
def test_many_claims_get_the_answers_that_each_gets_alone(language):
    encoder = load_claim_encoder(language)
    alone = [encoder.odds(TURNS, [claim])[0] for claim in CLAIMS]
    # The 8-bit scales are shared, which moves an answer a little.
    assert encoder.odds(TURNS, CLAIMS * 20) == pytest.approx(alone * 20, abs=0.8)


@every_language
def test_training_computes_what_runs(training, tmp_path, monkeypatch, language):
    import bundle
    import scenes
    import tune

    scene = scenes.Scene(TURNS, [(claim, True) for claim in CLAIMS])
    monkeypatch.setattr(bundle, "read_scenes", lambda: [scene])
    bundle.write_bundle([], language, tmp_path)
    design, base = tune.ON_SCENES[language], tune.load_base(tmp_path / "base.npz", tune.DEVICE)
    network = tune.Network(base, design.layers, design.frozen, design.rank).to(tune.DEVICE)
    with np.load(TUNED / f"{language}.npz") as tuned:
        for name, weight in network.state_dict().items():
            weight.copy_(torch.tensor(tuned[name.removeprefix("own.").replace("/", ".")]))
    lessons = tune.Lessons(tmp_path, network.is_relative)
    odds, _ = tune.answer(network, lessons.rows(lessons.data["scenes"]))
    assert load_claim_encoder(language).odds(TURNS, CLAIMS) == pytest.approx(odds.tolist(), abs=0.8)


def test_every_scene_is_well_formed(training):
    import scenes

    assert len(list(scenes.read_scenes())) > 10_000
    with pytest.raises(ValueError, match="needs claims"):
        scenes.parse("Cancel it ## cancel_booking")


def test_what_ships_is_small():
    assert 0 < sum(file.stat().st_size for file in TUNED.iterdir()) < 10_000_000
