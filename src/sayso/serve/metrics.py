"""`GET /metrics`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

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
        for family in self.families:
            total = totals.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            total.samples = _summed([*total.samples, *family.samples])
        return totals.values()


def _summed(samples: Iterable[Sample]) -> list[Sample]:
    """One for each name and set of labels."""
    found: dict[object, Sample] = {}
    for sample in samples:
        key = sample.name, frozenset(sample.labels.items())
        found[key] = sample._replace(value=found[key].value + sample.value) if key in found else sample
    return list(found.values())
