"""Hosted services, as lines for the loopback server. Each refuses what the real one is reported to refuse.

Each asks for the weather in Oslo and Rome, and answers "Snow" once it has a result.
"""

import json

from models.loopback import Answer, error, google, openai
from openai.types.responses import ResponseInputParam, response_create_params
from pydantic import TypeAdapter

CITIES = ("Oslo", "Rome")
UNSIGNED = "skip_thought_signature_validator"
# Its bytes differ between the two alphabets of base64.
SIGNATURE = "-_-_c2lnbmVk"
THOUGHT = "Oslo first."
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"}
NO_TOOLS = error(
    400,
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
)
NO_SIGNATURE = error(400, "Function call is missing a thought_signature in functionCall parts.")
_INPUT = TypeAdapter(ResponseInputParam)


def said(text, **more):
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return message | {"content": [part], **more}


def response(*output, end=None):
    return {
        "object": "response",
        "status": "incomplete" if end else "completed",
        "incomplete_details": end and {"reason": end},
        "error": None,
        "output": list(output),
        "usage": {"input_tokens": 11, "output_tokens": 7},
    }


def chat_turn(body, on_first_call=(), **on_message):
    if any(turn["role"] == "tool" for turn in body["messages"]) or "tools" not in body:
        answer = openai("Snow")
    else:
        answer = openai(None)
        functions = {city: {"name": "weather", "arguments": json.dumps({"city": city})} for city in CITIES}
        calls = [{"id": city, "type": "function", "function": functions[city]} for city in CITIES]
        calls[0].update(on_first_call)
        answer["choices"][0]["message"]["tool_calls"] = calls
    answer["choices"][0]["message"].update(on_message)
    return answer


def gpt(body):
    if "input" in body:
        return _refusal(body) or _responded(body)
    return NO_TOOLS if "tools" in body and body.get("reasoning_effort") != "none" else chat_turn(body)


def _refusal(body):
    if unknown := body.keys() - response_create_params.ResponseCreateParamsBase.__annotations__.keys():
        return error(400, f"Unknown parameter: {unknown}.")
    if "temperature" in body:
        return error(400, "Unsupported parameter: 'temperature' is not supported with this model.")
    if body["max_output_tokens"] < 16:
        return error(400, "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.")
    items = body["input"]
    _INPUT.validate_python(items)
    if any(item.get("type") == "reasoning" and not item.get("encrypted_content") for item in items):
        return error(404, "Item with id 'rs_1' not found. Items are not persisted when `store` is false.")
    if any(item.get("id") == "fc_Oslo" for item in items) and REASONING not in items:
        return error(400, "Item 'fc_Oslo' was provided without its required 'reasoning' item: 'rs_1'.")
    asked, answered = (
        {item["call_id"] for item in items if item.get("type") == kind}
        for kind in ("function_call", "function_call_output")
    )
    return None if asked == answered else error(400, "No tool output found for function call.")


def _responded(body):
    if any(item.get("type") == "function_call_output" for item in body["input"]) or "tools" not in body:
        return response(said("Snow"))
    call = {"type": "function_call", "name": "weather"}
    calls = [call | {"id": f"fc_{c}", "call_id": c, "arguments": json.dumps({"city": c})} for c in CITIES]
    return response(REASONING, said("Looking.", phase="commentary"), *calls)


def deepseek(body):
    turns = [turn for turn in body["messages"] if turn["role"] == "assistant"]
    if "tools" in body and any("reasoning_content" not in turn for turn in turns):
        return error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    return chat_turn(body, reasoning_content=THOUGHT)


def gemini_chat(body):
    for call in (turn["tool_calls"][0] for turn in body["messages"] if "tool_calls" in turn):
        if call.get("extra_content", {}).get("google", {}).get("thought_signature") not in (
            SIGNATURE,
            UNSIGNED,
        ):
            return Answer([NO_SIGNATURE.body], 400)
    return chat_turn(body, {"extra_content": {"google": {"thought_signature": SIGNATURE}}})


def gemini(body):
    parts = [part for turn in body["contents"] for part in turn["parts"]]
    calls = [part for part in parts if "functionCall" in part]
    if calls and calls[0].get("thoughtSignature") not in (SIGNATURE, UNSIGNED):
        return NO_SIGNATURE
    results = [part["functionResponse"].get("id") for part in parts if "functionResponse" in part]
    if results != [part["functionCall"].get("id") for part in calls]:
        return error(400, "The function responses do not match the function calls.")
    answer = google("Snow")
    if not calls:
        calls = [{"functionCall": {"id": city, "name": "weather", "args": {"city": city}}} for city in CITIES]
        calls[0]["thoughtSignature"] = SIGNATURE
        answer["candidates"][0]["content"]["parts"] = calls
    return answer
