"""Prometheus metrics and, if asked for, OpenTelemetry spans. Neither holds any text of a conversation."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily

from sayso.core import InputError
from sayso.core.extras import needs_extra
from sayso.gate.host import Annotate

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that has a process keep its metrics in files, where another can sum them."""

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Telemetry:
    """One server's instruments. No label takes a value that a client or a model chooses."""

    def __init__(self, provider: "TracerProvider | None" = None) -> None:
        self._provider = provider
        self._tracer = provider.get_tracer("sayso") if provider else None
        self._registry = registry = CollectorRegistry()
        self.requests = Counter(
            "sayso_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        labels = ["guard", "outcome", "status", "enforced"]
        self.decisions = Counter("sayso_decisions", "Decisions made.", labels, registry=registry)
        self.approvals = Counter("sayso_holds", "Calls held for a person.", ["result"], registry=registry)
        self.retries = Counter("sayso_retries", "Times that the model was asked again.", registry=registry)
        self.store_errors = Counter("sayso_store_errors", "Failures of the database.", registry=registry)
        self.reloads = Counter("sayso_reloads", "Reloads of the policy.", ["result"], registry=registry)
        self.notifications = Counter(
            "sayso_notifications", "Notifications, and failed attempts.", ["result"], registry=registry
        )
        self._seconds = Histogram(
            "sayso_step_seconds", "Time that a step took.", ["step"], buckets=_BUCKETS, registry=registry
        )

    @contextmanager
    def step(self, name: str, headers: Mapping[str, str] | None = None) -> Iterator[Annotate]:
        """Time a step, and give what sets an attribute of its span. `headers` may name a parent span."""
        with self._seconds.labels(name).time():
            if self._tracer is None:
                yield lambda *_: None
                return
            from opentelemetry.propagate import extract

            parent = extract(headers) if headers else None
            # An exception's message may quote the conversation.
            with self._tracer.start_as_current_span(
                f"sayso.{name}", parent, record_exception=False, set_status_on_exception=False
            ) as span:
                yield lambda key, value: span.set_attribute(f"sayso.{key}", value)

    def exposition(self, waiting: int | None = None, unsent: int | None = None) -> bytes:
        """The metrics in Prometheus's text format, summed over the workers if there are several.

        `waiting` approvals and `unsent` notifications are counts from the database. None leaves one out.
        """
        registry = self._registry
        if METRICS_FOLDER in os.environ:
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call,unused-ignore]
        return generate_latest(registry) + generate_latest(_Backlog(waiting, unsent))

    def close(self) -> None:
        """Send the spans that still wait."""
        if self._provider:
            self._provider.force_flush()


@dataclass(frozen=True, slots=True)
class _Backlog:
    """A Gauge would be kept for each worker, and these numbers are the same for all."""

    waiting: int | None
    unsent: int | None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if self.waiting is not None:
            yield GaugeMetricFamily("sayso_approvals_waiting", "Calls that wait for a person.", self.waiting)
        if self.unsent is not None:
            yield GaugeMetricFamily("sayso_notifications_unsent", "Notifications yet to go.", self.unsent)


def tracer_provider() -> "TracerProvider":
    """A provider with the exporter that `OTEL_TRACES_EXPORTER` names. By default, spans go to stdout."""
    with needs_extra("otel", "--otel"):
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_TRACES_EXPORTER", "console")
    exporters = entry_points(group="opentelemetry_traces_exporter")
    if name not in exporters.names:
        raise InputError(
            f"OTEL_TRACES_EXPORTER is {name!r}, and the exporters installed are: "
            f"{', '.join(sorted(exporters.names))}. For OTLP, run: pip install opentelemetry-exporter-otlp"
        )
    service = os.environ.get("OTEL_SERVICE_NAME", "sayso")
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    provider.add_span_processor(BatchSpanProcessor(exporters[name].load()()))
    return provider
