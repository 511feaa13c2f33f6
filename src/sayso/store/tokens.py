"""The tokens that let a person use the console and answer approvals. Only their hashes are stored."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from sayso.core import Identity, InputError
from sayso.store.codec import digest
from sayso.store.database import Database, Lock
from sayso.store.schema import tokens

_MIN_LENGTH = 16


class Reviewer(NamedTuple):
    """Whose token it is. With a `tenant`, they see and answer nothing of any other."""

    name: str
    tenant: str | None


class Tokens:
    """`Store.tokens`. A token has a name, which the log gives as the reviewer."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock

    def ensure(self, name: str = "admin") -> str | None:
        """Make the first token and return it, to be shown once. None if there is a token already."""
        with self._database.write(Lock.TOKENS) as connection:
            if connection.scalar(select(tokens.c.name).limit(1)) is not None:
                return None
            return self._set(connection, name, _new_token())

    def set(self, name: str = "admin", token: str | None = None, *, tenant: str | None = None) -> str:
        """Give this name a token, in place of any that it had: a random one, or one from a secret store.

        With a `tenant`, it is good for that tenant's entries and approvals alone.
        """
        if tenant is not None and (tenant := Identity(tenant=tenant).tenant) is None:
            raise InputError("the tenant's name is empty; leave it out for a token that sees every tenant")
        token = _new_token() if token is None else token.strip()
        if len(token) < _MIN_LENGTH or not (token.isascii() and token.isprintable()):
            raise InputError(
                f"a token needs {_MIN_LENGTH} or more ASCII characters; try `openssl rand -hex 24`"
            )
        with self._database.write(Lock.TOKENS) as connection:
            made = self._set(connection, name, token, tenant)
            _keep_one_for_all(connection)
            return made

    def verify(self, token: str) -> str | None:
        """The token's name, or None if it is not valid for every tenant."""
        found = self.holder(token)
        return found.name if found and found.tenant is None else None

    def holder(self, token: str) -> Reviewer | None:
        """Whose token it is, or None if it is not valid."""
        # The time that this takes can only give away something of a hash.
        with self._database.read() as connection:
            query = select(tokens.c.name, tokens.c.tenant).where(tokens.c.hash == digest(token.strip()))
            row = connection.execute(query).first()
        return Reviewer(*row) if row else None

    def holders(self) -> list[Reviewer]:
        """Who has a token, and for which tenant."""
        with self._database.read() as connection:
            rows = connection.execute(select(tokens.c.name, tokens.c.tenant).order_by(tokens.c.name))
            return [Reviewer(*row) for row in rows]

    def names(self) -> list[str]:
        """Who has a token."""
        return [reviewer.name for reviewer in self.holders()]

    def revoke(self, name: str) -> None:
        """Remove a token. The last one stays, since anybody may make the first."""
        with self._database.write(Lock.TOKENS) as connection:
            if not connection.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
                raise InputError(f"no token is named {name!r}; `sayso approvals tokens` shows the names")
            _keep_one_for_all(connection)

    def _set(self, connection: Connection, name: str, token: str, tenant: str | None = None) -> str:
        if not name.strip() or len(name) > 100:
            raise InputError("a token's name needs 1 to 100 characters")
        connection.execute(delete(tokens).where((tokens.c.name == name) | (tokens.c.hash == digest(token))))
        row = {"name": name, "hash": digest(token), "created": self._clock(), "tenant": tenant}
        connection.execute(insert(tokens).values(row))
        return token


def _keep_one_for_all(connection: Connection) -> None:
    """Only such a token can make and revoke others."""
    if connection.scalar(select(tokens.c.name).where(tokens.c.tenant.is_(None)).limit(1)) is None:
        raise InputError(
            "this is the last token for all tenants; make another with `sayso approvals token` first"
        )


def _new_token() -> str:
    return f"sayso_{secrets.token_urlsafe(32)}"
