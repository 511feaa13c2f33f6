"""The history and the reply in OpenAI's chat API, with the reasoning that compatible servers add."""

from collections.abc import Sequence
from typing import Any

from sayso.core import Message
from sayso.models.protocol import Finish, Reply, Usage
from sayso.models.providers.chat import UNSIGNED, as_plain_text, chat_messages, read_call
from sayso.models.providers.failures import Failure, TransientError
from sayso.models.state import from_state, to_state

# Gateways pass on the word of the provider behind them: Bedrock, Anthropic or Gemini.
_BLOCKS = {
    *("content_filter", "content_filtered", "guardrail_intervened", "refusal"),
    *("safety", "blocklist", "prohibited_content", "spii"),
}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_length"}
_BROKEN = {"error", "abort", "insufficient_system_resource"}
# Where DeepSeek, Gemini and OpenRouter put what they want back.
_REASONING, _SIGNED = "reasoning_content", "extra_content"
_KEPT = (_REASONING, _SIGNED, "reasoning_details")
_MISSING = "missing|must be passed back"


class History:
    """Writes the turns for one server, and learns from its rejections what reasoning it wants with them."""

    def __init__(self, *, plain: bool) -> None:
        self._plain = plain
        self._required: set[str] = set()
        self._rejected: set[str] = set()

    def write(self, messages: Sequence[Message]) -> list[dict[str, Any]]:
        """The messages to send."""
        sent = chat_messages(messages, plain=self._plain)
        for message, turn in zip(messages, sent, strict=True):
            if message.role == "assistant":
                self._restore(message, turn)
                self._fill(turn)
        return sent

    def learn(self, sent: list[dict[str, Any]], failure: Failure) -> bool:
        """Whether the turns that were `sent` will be written differently from now on."""
        turns = [turn for turn in sent if turn["role"] == "assistant"]
        if not failure.rejects(_MISSING):
            unwanted = {name for name in _KEPT if failure.rejects(name) and any(name in t for t in turns)}
            self._rejected |= unwanted
            return bool(unwanted)
        if failure.says(_REASONING) and any(_REASONING not in turn for turn in turns):
            self._required.add(_REASONING)
            return True
        first_calls = [turn["tool_calls"][0] for turn in turns if "tool_calls" in turn]
        if failure.says("thought.signature") and any(_SIGNED not in call for call in first_calls):
            self._required.add(_SIGNED)
            return True
        return False

    def _restore(self, message: Message, turn: dict[str, Any]) -> None:
        kept = from_state(message, "message") or {}
        turn |= {name: value for name, value in kept.items() if name not in self._rejected}
        if isinstance(turn.get(_REASONING), str):
            # Reasoning can quote a tool's result, turn markers and all.
            turn[_REASONING] = as_plain_text(turn[_REASONING])
        for index, signature in from_state(message, "signed") or ():
            turn["tool_calls"][index][_SIGNED] = signature

    def _fill(self, turn: dict[str, Any]) -> None:
        """A turn from a log or from another model has no state, and these stand in for it."""
        if _REASONING in self._required:
            turn.setdefault(_REASONING, "")
        if _SIGNED in self._required and "tool_calls" in turn:
            turn["tool_calls"][0].setdefault(_SIGNED, {"google": {"thought_signature": UNSIGNED}})


def reply(answer: dict[str, Any]) -> Reply:
    """What the model said, with its reasoning as the state."""
    spent = answer.get("usage") or {}
    usage = Usage(1, int(spent.get("prompt_tokens") or 0), int(spent.get("completion_tokens") or 0))
    choice = (answer.get("choices") or [{}])[0]
    given = (
        choice.get("native_finish_reason"),
        choice.get("finish_reason"),
        answer.get("stopReason"),
        (answer.get("incomplete_details") or {}).get("reason"),
    )
    reasons = [reason for reason in given if isinstance(reason, str)]
    if block := next((reason for reason in reasons if reason.lower() in _BLOCKS), None):
        return Reply(finish="blocked", detail=block, usage=usage)
    if _BROKEN.intersection(reasons):
        raise TransientError(f"the server gave up on the reply ({reasons[0][:80]}); try again later")
    finish: Finish = "length" if _CUT_OFF.intersection(reasons) else "stop"
    message = choice["message"]
    calls = message.get("tool_calls") or ()
    state = to_state(
        message={name: message[name] for name in _KEPT if message.get(name) is not None},
        signed=[(index, call[_SIGNED]) for index, call in enumerate(calls) if call.get(_SIGNED)],
    )
    return Reply(_text(message), tuple(map(read_call, calls)), finish, usage=usage, state=state)


def thought(answer: dict[str, Any]) -> bool:
    """Whether the model spent tokens on reasoning."""
    details = (answer.get("usage") or {}).get("completion_tokens_details") or {}
    message = (answer.get("choices") or [{}])[0].get("message") or {}
    return bool(
        details.get("reasoning_tokens") or message.get("reasoning_content") or message.get("reasoning")
    )


def _text(message: dict[str, Any]) -> str:
    """A `refusal` is the model's own, in its own words, and so no block."""
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")
