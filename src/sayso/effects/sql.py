"""SQL statements: what each does, to which table, and to how many of its rows."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from sayso.effects.operands import literal
from sayso.effects.syntax import LONGEST
from sayso.provenance.act import Extent, Step
from sayso.provenance.values.arguments import Value

# It warns of each statement that it keeps as text.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "bigquery", "snowflake", "oracle")
_ACTS = {
    "delete": "delete", "drop": "delete", "truncate": "delete", "revoke": "delete", "grant": "grant",
    "insert": "create", "create": "create", "replace": "create", "update": "update", "alter": "update",
    "merge": "update", "rename": "update",
}  # fmt: skip
_WRITING = frozenset(
    TokenType[verb.upper()]
    for verb in (*_ACTS, "into", "execute")
    if verb not in ("replace", "rename", "revoke")
)
_BEFORE_NAMES = (TokenType.FOR, TokenType.DOT, TokenType.L_BRACKET)
_INERT = re.compile(
    r"(?:begin|start|commit|rollback|end|use|show|describe|desc|savepoint)\b(?!.*\b(?:slave|replica)\b)"
    r"|set (?:local |session )?(?:search_path|statement_timeout|names|nocount|transaction|time)\b"
    r"|pragma \w*(?:info|list|check)\b"
)
_ACTING_FUNCTION = re.compile(
    r"^(?:xp|sp|lo)_|^(?:setval|nextval|load_file|load_extension|set_config|writefile)$|dblink|pg_(?:read|ls)_"
    r"|(?:^|_)(?:terminate|cancel|reload|reset|write|delete|drop|purge|remove|truncate|insert|update|exec|send|wipe)(?:_|$)"
)


def read_sql(sql: str) -> list[Step]:
    """The statements. Dialects differ on where a string or a comment ends, so such text is read by two."""
    if len(sql) > LONGEST:
        raise ValueError(f"its SQL has {len(sql):,} characters, and the limit is {LONGEST:,}")
    # MySQL runs what stands in a comment of this form.
    sql = re.sub(r"/\*!\d*(.*?)(?:\*/|\Z)", r" \1 ", sql, flags=re.DOTALL)
    sql = re.sub(r"(?im)^GO$|(?<=\bBEGIN)\s(?=\s*(?:UPDATE|DELETE|INSERT)\b)", ";", sql)
    readings = []
    for name in _DIALECTS[:2] if re.search(r"[\\#$`]|/\*|--\S", sql) else _DIALECTS[:1]:
        with suppress(SqlglotError):
            readings.append([step for part in _split(sql, name) for step in _statement(sql, part)])
    if not readings:
        return [Step((sql,), "run", "run", "database", is_opaque=True)]
    return max(readings, key=lambda steps: sum(bool(s.act) + 2 * s.is_final - s.is_opaque / 2 for s in steps))


def _split(sql: str, dialect: str) -> Iterator[list[Token]]:
    part: list[Token] = []
    for token in Dialect.get_or_raise(dialect).tokenize(sql):
        if token.token_type != TokenType.SEMICOLON:
            part.append(token)
        elif part:
            yield part
            part = []
    if part:
        yield part


def _statement(sql: str, tokens: list[Token]) -> list[Step]:
    first = tokens[0].text.lower()
    # After a verb that it has no grammar for, the tokenizer gives all the rest as one string.
    is_raw = len(tokens) == 2 and tokens[1].token_type == TokenType.STRING
    text = f"{first} {tokens[1].text}" if is_raw else sql[tokens[0].start : tokens[-1].end + 1]
    words = tuple(text.split())
    if first == "explain":
        inner = re.sub(
            r"(?is)^explain\s*(?:\([^)]*\)|(?:analy[sz]e|verbose|query plan|format\s*=\s*\w+|\s)*)", "", text
        )
        # With ANALYZE, the statement runs.
        return (
            read_sql(inner) if re.search(r"(?i)analy[sz]e", text[: len(text) - len(inner)]) else [Step(words)]
        )
    writing = [
        token
        for before, token, after in zip([tokens[0], *tokens], tokens, [*tokens[1:], tokens[0]], strict=False)
        if token.token_type in _WRITING and before.token_type not in _BEFORE_NAMES
        if after.token_type != TokenType.L_PAREN
    ]
    if _INERT.match(" ".join(words).lower()) and (not writing or first == "show"):
        return [Step(words)]
    tree = _parsed(text)
    nodes = tree.find_all(exp.DML, exp.Drop, exp.TruncateTable) if tree else ()
    if steps := [_change(words, node) for node in nodes]:
        return steps
    if isinstance(tree, exp.Query | exp.Values) and not writing:
        acts = any(_ACTING_FUNCTION.search(call.name.lower()) for call in tree.find_all(exp.Anonymous))
        return [Step(words, "run", "call", "database") if acts else Step(words)]
    if isinstance(tree, exp.Create) and tree.args.get("replace") and tree.kind == "TABLE":
        return [Step(words, "delete", "replace", "table", (tree.this.name,), is_final=True)]
    verb = next((v for v in (first, *(token.text.lower() for token in writing)) if v in _ACTS), first)
    step = Step(words, _ACTS.get(verb, "run"), verb, "database", is_final=_ACTS.get(verb) == "delete")
    if tree is None or isinstance(tree, exp.Command | exp.Query):
        step.is_opaque, step.extent = True, "all" if verb in ("delete", "truncate") else ""
    step.values = tuple(_values(tree)) if tree else ()
    step.forces = "public" if verb == "grant" and re.search(r"(?i)\bto\s+public\b", text) else ""
    return [step]


def _parsed(text: str) -> exp.Expr | None:
    for name in _DIALECTS:
        with suppress(SqlglotError, RecursionError):
            return Dialect.get_or_raise(name).parse(text)[0]
    return None


def _change(words: tuple[str, ...], node: exp.Expr) -> Step:
    verb = node.key.removesuffix("table")
    step = Step(words, _ACTS.get(verb, "run"), verb, "row", values=tuple(_values(node)))
    step.targets = tuple(name.name or name.text("db") for name in node.find_all(exp.Table, exp.Column))[:1]
    step.is_final = step.act == "delete"
    if node.args.get("overwrite"):
        step.act, step.verb, step.is_final = "delete", "overwrite", True
    elif isinstance(node, exp.Drop | exp.TruncateTable):
        kind = str(node.args.get("kind") or "table").lower()
        step.thing, step.extent = kind if kind in ("table", "column", "index", "view") else "database", "all"
    elif isinstance(node, exp.Delete | exp.Update) and not isinstance(node.parent, exp.When):
        where = node.args.get("where")
        is_bounded = node.args.get("limit") or (not where and node.find(exp.Join))
        step.extent = "" if is_bounded else _extent(where.this) if where else "all"
    return step


def _extent(test: exp.Expr) -> Extent:
    """How far a condition is from picking out particular rows."""
    test = test.unnest()
    if isinstance(test, exp.And | exp.Or):
        order: list[Extent] = ["", "range", "others", "all"]
        extents = [*map(_extent, test.flatten())]
        if isinstance(test, exp.And):
            return min(extents, key=order.index)
        if any(_is_not_null(one) for one in test.flatten()):
            return "all"
        is_mixed = len({column.name for column in test.find_all(exp.Column)}) > 1
        return max([*extents, order[is_mixed]], key=order.index)
    column = test.find(exp.Column)
    is_id = column is not None and column.name.lower().endswith("id")
    if column is None or (isinstance(test, exp.EQ) and test.this == test.expression):
        is_false = isinstance(test, exp.EQ) and test.this != test.expression and test.this.is_number
        return "" if is_false or (isinstance(test, exp.Boolean) and not test.this) else "all"
    if isinstance(test, exp.Like | exp.ILike) and "%" in test.expression.name and not test.args.get("negate"):
        return "range" if test.expression.name.strip("%_") else "all"
    if isinstance(test, exp.NEQ | exp.Not) or test.args.get("negate"):
        is_null_test = test.find(exp.Is) is not None
        return ("all" if is_id else "") if is_null_test else "" if test.find(exp.Select) else "others"
    return "range" if is_id and isinstance(test, exp.GT | exp.GTE | exp.LT | exp.LTE) else ""


def _is_not_null(test: exp.Expr) -> bool:
    return test.find(exp.Is) is not None and (isinstance(test, exp.Not) or bool(test.args.get("negate")))


def _values(node: exp.Expr) -> Iterator[Value]:
    for part in node.walk(bfs=False):
        if isinstance(part, exp.Table) and part.name:
            yield Value("", "table", part.name, "name")
        elif isinstance(part, exp.GrantPrincipal):
            yield Value("", "user", part.name, "name")
        elif isinstance(part, exp.Literal) and not isinstance(part.parent, exp.DataTypeParam | exp.Parameter):
            test = part.find_ancestor(exp.Predicate)
            column = test.find(exp.Column) if test else None
            yield from literal(part.name, column.name if column else "", part.is_string)
