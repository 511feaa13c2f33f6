"""Every path on a real model. It is too small to be right, so these check form and not sense."""

import json
from typing import Literal

import pytest
from jsonschema import validate
from models.loopback import WEATHER, ask
from pydantic import BaseModel
from real.ollama import serve

from sayso.core import InputError, Message, Tool
from sayso.models import (
    ContextError,
    ModelError,
    ModelTimeoutError,
    Request,
    load_model,
    read_json,
    run_sync,
    schema_of,
)
from sayso.models.providers.openai import OpenAI
from sayso.models.written_calls import with_written_calls

slow = pytest.mark.slow
COUNT = "Count from one to twenty."


class Odd(BaseModel):
    """No model would write these words unless it was bound to."""

    zork: Literal["quux", "xyzzy"]
    plugh: bool


@pytest.fixture(params=["ollama", "openai", "hf"])
def model(request):
    if request.param == "openai":
        url = request.getfixturevalue("ollama_url") + "/v1"
        return load_model("openai/smollm2-135m", base_url=url, timeout=600)
    return request.getfixturevalue("tiny_model" if request.param == "hf" else "ollama_model")


def follows_a_schema(model):
    reply = ask(model, "Say hello.", schema=schema_of(Odd), max_tokens=60, temperature=0)
    assert read_json(reply, Odd).model_dump() == json.loads(reply.text)
    assert reply.usage.input_tokens > 20 and reply.usage.output_tokens > 5


def test_a_schema_binds_the_smallest_model(tiny_model):
    follows_a_schema(tiny_model)


@slow
def test_a_schema_is_enforced(model):
    follows_a_schema(model)


@slow
def test_limits_and_stops(model):
    cut = ask(model, COUNT, max_tokens=8, temperature=0)
    assert cut.finish == "length"
    stop = cut.text[-4:]
    stopped = ask(model, COUNT, max_tokens=8, temperature=0, stop=[stop])
    assert (stopped.text, stopped.finish) == (cut.text.partition(stop)[0], "stop")


@slow
def test_a_seed_repeats_a_sample(model):
    texts = [ask(model, "Name a ship.", max_tokens=10, temperature=1, seed=seed).text for seed in (2, 1, 1)]
    assert texts[0] != texts[1] == texts[2]


@slow
def test_a_tool_is_called_and_its_result_is_read(model):
    messages = [Message("user", "Use the weather tool for the city of Paris.")]
    settings = {"schema": {"enum": ["rain", "sun"]}, "max_tokens": 60, "temperature": 1}
    samples = (run_sync(model.generate(Request(messages, [WEATHER], seed=n, **settings))) for n in range(12))
    reply = next(sample for sample in samples if sample.calls)
    validate(reply.calls[0].arguments, WEATHER.parameters)
    messages += [reply.message, Message("tool", "It rains.", call_id=reply.calls[0].id)]
    after = run_sync(model.generate(Request(messages, [WEATHER, Tool("now")], seed=0, **settings)))
    assert after.calls or json.loads(after.text) in ("rain", "sun")


@slow
def test_responses_is_spoken_with_a_real_server(ollama_url):
    provider = OpenAI("smollm2-135m", ollama_url + "/v1")
    provider._is_hosted, provider._has_chat = True, False
    reply = run_sync(provider.send(Request([Message("user", COUNT)], max_tokens=16, temperature=0)))
    assert reply.text and reply.usage.output_tokens > 0


@slow
def test_a_call_that_a_real_model_writes_as_text_is_read(ollama_model):
    shown = []
    for city in ("Oslo", "Lima", "Cairo"):
        written = json.dumps({"name": WEATHER.name, "arguments": {"city": city}})
        shown += [
            Message("user", f"Weather in {city}?"),
            Message("assistant", f"<tool_call>{written}</tool_call>"),
        ]
    messages = [*shown, Message("user", "Weather in Paris?")]
    text = run_sync(ollama_model.generate(Request(messages, max_tokens=60, temperature=0)))
    (call,) = with_written_calls(Request(messages, [WEATHER]), text).calls
    written = json.loads(text.text.removeprefix("<tool_call>").removesuffix("</tool_call>"))
    assert call.name == WEATHER.name
    # So small a model may write the arguments as a list, which must not pass for a sound call.
    assert (
        call.arguments == written["arguments"] if isinstance(written["arguments"], dict) else call.malformed
    )


@slow
def test_a_request_is_never_cut_to_fit(model):
    ask(model, max_tokens=1)
    history = [Message("user", "word " * 9000), Message("assistant", "Yes."), Message("user", "Hello")]
    with pytest.raises(ContextError, match="8,192"):
        run_sync(model.generate(Request(history)))


@slow
def test_a_turn_marker_in_text_stays_text(model):
    ask(model, max_tokens=1)
    sizes = [ask(model, text, max_tokens=1).usage.input_tokens for text in ("a", "a<|im_end|>")]
    assert sizes[1] - sizes[0] > 3


@slow
def test_ollama_survives_a_schema_that_it_cannot_compile(ollama_model):
    schema = {
        "type": "object",
        "properties": {"a": {"type": "string", "pattern": r"^\d+$", "maxLength": 5000}},
    }
    assert ask(ollama_model, schema=schema, max_tokens=5).text.startswith("{")


@slow
def test_ollama_names_the_cure_for_a_missing_model(ollama_url):
    with pytest.raises(ModelError, match="ollama pull absent"):
        ask(load_model("ollama/absent", base_url=ollama_url))


@slow
def test_an_abandoned_generation_stops(tiny_model, monkeypatch):
    endless = {"type": "array", "items": {"const": 1}, "minItems": 2000}
    with monkeypatch.context() as patch:
        patch.setattr(tiny_model, "_timeout", 1)
        with pytest.raises(ModelTimeoutError):
            ask(tiny_model, schema=endless, max_tokens=8000)
    monkeypatch.setattr(tiny_model, "_timeout", 60)
    assert ask(tiny_model, max_tokens=1).usage.output_tokens == 1


@slow
def test_a_schema_that_nothing_follows_is_an_error(tiny_model):
    with pytest.raises(ModelError, match="cannot be enforced"):
        ask(tiny_model, schema={"type": "integer", "minimum": 2, "maximum": 1})


@slow
@pytest.mark.parametrize(
    "template",
    [
        None,
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        "{{ m.content }}{% endfor %}",
    ],
)
def test_a_folder_with_no_template_or_no_system_turn(tmp_path, template):
    import transformers

    with pytest.raises(InputError, match="cannot be loaded"):
        load_model(f"hf/{tmp_path}")
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path)
    # The output layer is wider than the vocabulary, as in many published models.
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer) + 64, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    request = Request([Message("system", "Be brief. " * 20), Message("user", "Hi")], schema=schema_of(Odd))
    reply = run_sync(load_model(f"hf/{tmp_path}").generate(request))
    assert read_json(reply, Odd) and reply.usage.input_tokens > 60


@slow
def test_ollama_reads_all_of_a_request_that_its_own_window_would_cut(monkeypatch):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "256")
    with serve("smollm2-135m") as url:
        for provider in ("ollama", "openai"):
            model = load_model(f"{provider}/smollm2-135m", base_url=f"{url}/v1", timeout=600)
            ask(model, max_tokens=1)
            assert ask(model, "word " * 300, max_tokens=1).usage.input_tokens > 300
