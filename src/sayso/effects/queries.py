"""Which language a query is in, and what one in GraphQL, Cypher or MongoDB's shell does."""

import re

from sayso.effects.code import UNKNOWN, Called, javascript_calls
from sayso.effects.operands import literal
from sayso.effects.syntax import WORDS
from sayso.effects.tools import profile
from sayso.provenance.act import Extent, Step
from sayso.provenance.words.text import name_words

_COMMENTS = r"(?:\s|--[^\n]*+\n|\#[^\n]*+\n|/\*(?!!).*?\*/)*+"
_SQL = re.compile(
    _COMMENTS
    + r"""(?:\(*select\s.*?\bfrom\b|select\s+(?:\d|[\w.]+\()
      |with\s+(?:recursive\s+)?\w+\s*(?:\([^)]*\)\s*)?as\b|/\*!
      |(?:insert|replace|merge)\s+(?:\w+\s+){0,2}into\s|update\s+(?:\S+\s+){1,8}set\s+\S+\s*=
      |delete\s+(?:\w+\s+)?from\s+\S+\s*(?:;|\Z|(?:\w+\s+){0,2}(?:where|using|join|order|limit|returning)\b)
      |(?:drop|alter|create)\s+(?:\w+\s+){0,2}(?:table|database|schema|index|view|user|role|function)\s+(?:if\s|\S+\s*(?:[;(,]|\Z|(?:add|drop|rename|alter|on|as|with|cascade|set|modify)\b))
      |truncate\s+(?:table\s|[\w.]+\s*(?:;|\Z|cascade))|(?:grant|revoke)\s.*?\bon\s.*?\b(?:to|from)\s
      |(?:begin|start\s+transaction|use\s+\w+)\s*(?:tran\w*\s*)?[;\n]|explain\s+(?:analyze|select|\()|(?:call|exec)\s+[\w.]+\(
      |(?-i:(?:DELETE|DROP|INSERT|CLEAR|ALTER|UPSERT|TRUNCATE)\s+[A-Z]{2,}\s+[^A-Z\s]))""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_GRAPHQL = re.compile(
    _COMMENTS + r"(?:(?:query|mutation|subscription|fragment)\b[^{]{0,400})?\{\s*\w", re.DOTALL
)
_CYPHER = re.compile(
    r"\s*(?://.*\n\s*)*(?:optional\s+)?(?:match|merge|create)\s*(?:\w+\s*=\s*)?\(\w*\s*[:){]", re.IGNORECASE
)
_CYPHER_TEXT = re.compile(r"'((?:[^'\\]|\\.)*+)'|\"((?:[^\"\\]|\\.)*+)\"|//[^\n]*")
_CYPHER_ACTS = {
    "delete": "delete",
    "remove": "update",
    "set": "update",
    "merge": "create",
    "create": "create",
    "call": "run",
}
_MONGO = re.compile(r"\s*db\.[\w.]+\(")
_MONGO_READS = re.compile(
    r"find(?:One)?|count\w*|estimated\w+|distinct|aggregate|get\w+|stats|sort|limit|skip|toArray|pretty|explain|project"
)
_OPENING = 4000


def language_of(text: str) -> str:
    """`sql`, `graphql`, `cypher` or `mongo`, if the text has that shape. A search for such words has none."""
    opening = text[:_OPENING]
    shapes = (("sql", _SQL), ("cypher", _CYPHER), ("graphql", _GRAPHQL), ("mongo", _MONGO))
    return next((name for name, shape in shapes if shape.match(opening)), "")


def read_graphql(text: str, chosen: object = None) -> list[Step]:
    """A step for each field of a mutation, placed by its name as a tool is. Nothing if it is not GraphQL.

    Of several operations, a server runs the one whose name is `chosen`.
    """
    if not _GRAPHQL.match(text):
        return []
    from graphql import GraphQLError, OperationDefinitionNode, parse

    try:
        document = parse(text, max_tokens=20_000)
    except (GraphQLError, RecursionError):
        return [Step((text,), "run", "run", is_opaque=True)] if "mutation" in text else []
    steps = [Step(("query",))]
    operations = [one for one in document.definitions if isinstance(one, OperationDefinitionNode)]
    for operation in [one for one in operations if one.name and one.name.value == chosen] or operations:
        if operation.operation.value == "mutation":
            for field in operation.selection_set.selections:
                source = text[field.loc.start : field.loc.end] if field.loc else text
                steps.append(_mutation(getattr(getattr(field, "name", None), "value", ""), source))
    return steps


def _mutation(name: str, source: str) -> Step:
    placed = profile(name, "")
    act = next(
        (act for act in ("delete", "pay", "grant", "send", "publish", "create") if act in placed.acts),
        "update",
    )
    pairs = re.findall(r'(\w+)\s*:\s*(?:"([^"\n]*)"|(\d+))', source)
    values = tuple(v for key, text, number in pairs for v in literal(text or number, key, bool(text)))
    return Step(
        (source.partition("{")[0].strip(),),
        act,
        placed.verb,
        "row",
        (name,),
        _extent(source.partition(")")[0]) if act in ("delete", "update") else "",
        is_final=act == "delete",
        values=values,
    )


def _extent(given: str) -> Extent:
    """How widely a filter applies, in the operators that GraphQL's and MongoDB's servers share."""
    if re.search(r"(?:where|filter)\W{0,2}:\s*\{\s*\}", given):
        return "all"
    if re.search(r"[{_$'\s](?:neq?|nin|not)'?\s*:", given):
        return "others"
    return "range" if re.search(r"[{_$'\s](?:[gl]te?|i?like|regex)'?\s*:", given) else ""


def read_cypher(text: str) -> list[Step]:
    """The gravest clause decides."""
    bare = _CYPHER_TEXT.sub("''", text).lower()
    verb = next(
        (v for v in _CYPHER_ACTS if re.search(rf"(?<![\w.:]){v}\b(?!\s*:|\s+db\.(?:label|schema))", bare)), ""
    )
    step = Step(tuple(text.split()), _CYPHER_ACTS.get(verb, ""), verb, "row", is_final=verb == "delete")
    step.targets = tuple(re.findall(r"\(\w*:(\w+)", text)[:1])
    if step.act in ("delete", "update") and not re.search(r"\{|\bwhere\b", bare):
        step.extent = "all"
    step.values = tuple(
        v for one, other in _CYPHER_TEXT.findall(text) for v in literal(one or other, "", True)
    )
    return [step]


def read_mongo(text: str) -> list[Step]:
    """A step for each call on the database."""
    return [_of_mongo(call) for call in javascript_calls(text) if call.name.startswith(("db.", "$"))]


def _of_mongo(call: Called) -> Step:
    *owner, method = re.sub(r"\(.*?\)", "", call.name).split(".")
    if _MONGO_READS.fullmatch(method) and not re.search(r"\$(?:out|merge)\b", str(call.arguments)):
        return Step((call.name,))
    verb = (name_words(method) or ["run"])[-1 if method.startswith("findOneAnd") else 0]
    act = "delete" if verb in WORDS["delete"] else "create" if verb in ("insert", "create") else "update"
    wanted = call.arguments[0] if call.arguments and isinstance(call.arguments[0], dict) else {}
    step = Step((call.name,), act, verb, "row", tuple(owner[1:2]), is_final=act == "delete")
    step.thing = "row" if verb != "drop" else "table" if owner[1:] else "database"
    is_open = act != "create" and not wanted and not method.endswith(("One", "Index"))
    step.extent = "all" if is_open else _extent(str(wanted)) if act != "create" else ""
    pairs = (
        (key, given) for key, given in wanted.items() if isinstance(given, str | int) and given != UNKNOWN
    )
    step.values = tuple(v for key, given in pairs for v in literal(str(given), key, isinstance(given, str)))
    return step
