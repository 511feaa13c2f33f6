"""`GET /metrics`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.parser import text_string_to_metric_families

from sayso.serve.errors import ProxyError
from sayso.serve.services import Services


async def backlog(services: Services) -> tuple[int | None, int | None]:
    """How many approvals and notifications wait. A scrape is most needed when the database cannot tell."""
    store = services.database
    with suppress(ProxyError):
        return await services.queues.probe(lambda: (store.approvals.count_pending(), store.outbox.count()))
    return None, None


def with_those_in(folder: str, exposition: bytes) -> bytes:
    """One process's metrics, plus those that another keeps in a folder."""
    theirs = MultiProcessCollector(None, folder).collect()  # type: ignore[no-untyped-call,unused-ignore]
    return generate_latest(_Sum([*text_string_to_metric_families(exposition.decode()), *theirs]))


@dataclass(frozen=True, slots=True)
class _Sum:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        totals: dict[str, Metric] = {}
        places: dict[object, int] = {}
        for family in self.families:
            samples = totals.setdefault(
                family.name, Metric(family.name, family.documentation, family.type)
            ).samples
            for sample in family.samples:
                at = places.setdefault((sample.name, frozenset(sample.labels.items())), len(samples))
                before = samples[at].value if at < len(samples) else 0
                samples[at : at + 1] = [sample._replace(value=before + sample.value)]
        return totals.values()
