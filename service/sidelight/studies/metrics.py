"""Prometheus metrics. They are read from the database, so any machine gives the same figures."""

import shutil
from collections.abc import Iterator
from datetime import timedelta

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from sidelight.settings import Settings
from sidelight.storage.base import utc_now
from sidelight.storage.database import Database
from sidelight.storage.studies import (
    IN_PROGRESS,
    UNDER_WAY,
    Delivery,
    DeliveryState,
    Heartbeat,
    Report,
    Study,
    StudyState,
)

CONTENT_TYPE = CONTENT_TYPE_LATEST


class _ServiceCollector(Collector):
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database

    def collect(self) -> Iterator[Metric]:
        with self._database.session() as session:
            yield from _studies(session)
            yield from _deliveries(session, self._settings)
            yield from _health(session, self._settings)


def render_metrics(settings: Settings, database: Database) -> bytes:
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(settings, database))
    return generate_latest(registry) + generate_latest(REGISTRY)


def live_workers(session: Session, settings: Settings) -> int:
    since = utc_now() - timedelta(seconds=settings.worker.dead_after_seconds)
    return session.execute(select(func.count()).where(Heartbeat.seen_at > since)).scalar_one()


def _studies(session: Session) -> Iterator[Metric]:
    counts = dict(session.execute(select(Study.state, func.count()).group_by(Study.state)).all())
    studies = GaugeMetricFamily("sidelight_studies", "Studies by state.", labels=["state"])
    for state in StudyState:
        studies.add_metric([state], counts.get(state, 0))
    yield studies
    yield CounterMetricFamily(
        "sidelight_instances_received",
        "CT instances taken in, without duplicates.",
        session.scalar(select(func.sum(Study.instance_count))) or 0,
    )
    count, seconds = session.execute(
        select(func.count(), func.sum(Report.analysis_seconds)).where(Report.issued_at.is_not(None))
    ).one()
    yield SummaryMetricFamily(
        "sidelight_analysis_seconds",
        "The last analysis of each issued report.",
        count,
        seconds or 0,
    )


def _deliveries(session: Session, settings: Settings) -> Iterator[Metric]:
    keys = (Delivery.destination, Delivery.state)
    rows = session.execute(select(*keys, func.count()).group_by(*keys))
    counts = {(d.name, state): 0 for d in settings.destinations for state in DeliveryState}
    counts |= {(name, state): count for name, state, count in rows}
    deliveries = GaugeMetricFamily(
        "sidelight_deliveries", "Deliveries by state.", labels=["destination", "state"]
    )
    for labels, count in counts.items():
        deliveries.add_metric(labels, count)
    yield deliveries


def _health(session: Session, settings: Settings) -> Iterator[Metric]:
    oldest = {
        "study": select(func.min(Study.last_instance_at)).where(Study.state.in_(IN_PROGRESS)),
        "delivery": select(func.min(Delivery.started_at)).where(Delivery.state.in_(UNDER_WAY)),
    }
    now = utc_now()
    for name, query in oldest.items():
        yield GaugeMetricFamily(
            f"sidelight_oldest_pending_{name}_seconds",
            f"How long the oldest unfinished {name} has waited.",
            (now - (session.scalar(query) or now)).total_seconds(),
        )
    yield GaugeMetricFamily(
        "sidelight_workers", "Workers with a fresh heartbeat.", live_workers(session, settings)
    )
    yield GaugeMetricFamily(
        "sidelight_disk_free_bytes",
        "Free space in the data folder.",
        shutil.disk_usage(settings.data_dir).free,
    )
