"""Prometheus metrics. Those of the queue come from the database, so one API process reports on all workers."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from starlette.types import Scope

from mapledger.errors import Unavailable
from mapledger.records import status
from mapledger.records.backend import Backend


class Metrics(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend, self._registry = backend, CollectorRegistry()
        self._requests = Histogram(
            "mapledger_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def request(self, scope: Scope, status: int, seconds: float) -> None:
        self._requests.labels(getattr(scope.get("route"), "name", "none"), status).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        load = None
        with suppress(Unavailable):
            load = status.load(self._backend)
        yield GaugeMetricFamily("mapledger_database_up", "Whether the database answers.", load is not None)
        if load is None:
            return
        yield GaugeMetricFamily("mapledger_workers", "Workers that are alive.", load.workers)
        yield CounterMetricFamily("mapledger_ledger_entries", "Entries in the ledger.", load.entries)
        depth = GaugeMetricFamily("mapledger_queue_depth", "Unfinished steps.", labels=["state"])
        for state, count in load.steps.items():
            depth.add_metric([state], count)
        times = HistogramMetricFamily("mapledger_step_seconds", "Time of a step.", labels=["kind", "outcome"])
        failures = CounterMetricFamily(
            "mapledger_step_failures", "Steps that failed.", labels=["kind", "outcome"]
        )
        for series in load.times:
            times.add_metric([series.kind, series.outcome], series.cumulative, series.seconds)
            if series.outcome != "succeeded":
                failures.add_metric([series.kind, series.outcome], series.cumulative[-1][1])
        yield from (depth, times, failures)
