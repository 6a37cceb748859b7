"""Studies, their instances, reports and deliveries."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _index(table: str, *columns: str) -> None:
    op.create_index("_".join(["ix", *(f"{table}_{name}" for name in columns)]), table, columns)


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_uid", sa.String, nullable=False, unique=True),
        *_required(sa.String, "patient_id", "patient_name", "patient_birth_date"),
        *_required(sa.String, "accession_number", "description", "search_text", "source"),
        sa.Column("study_date", sa.Date),
        *_required(sa.String(20), "state"),
        *_required(sa.String, "message"),
        *_required(sa.DateTime, "received_at", "last_instance_at"),
        *_required(sa.Integer, "instance_count", "revision", "failed_tries", "read_ahead_count"),
        *_optional(sa.DateTime, "purged_at", "withdrawn_at", "due_at"),
        *_optional(sa.Integer, "requested_revision", "mark_count"),
        sa.Column("job_id", sa.String),
        sa.Column("largest_mm", sa.Double),
        sa.Column("delivery", sa.String(20)),
    )
    _index("studies", "state", "id")
    _index("studies", "delivery", "id")
    for column in ("study_date", "due_at"):
        _index("studies", column)

    op.create_table(
        "instances",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id"), nullable=False),
        *_required(sa.String, "sop_instance_uid", "series_uid", "digest"),
        sa.Column("file_name", sa.String),
        *_required(sa.Boolean, "rival"),
    )
    _index("instances", "study_id", "sop_instance_uid")

    op.create_table(
        "reports",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id"), nullable=False),
        *_required(sa.String, "folder_name", "status", "message", "model_version"),
        *_required(sa.Integer, "revision", "instance_count", "position_count", "mark_count"),
        sa.Column("largest_mm", sa.Double),
        *_required(sa.JSON, "objects"),
        *_required(sa.Double, "analysis_seconds"),
        *_optional(sa.DateTime, "issued_at", "withdrawn_at"),
    )
    _index("reports", "study_id")
    _index("reports", "issued_at")

    op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("report_id", sa.Integer, sa.ForeignKey("reports.id"), nullable=False),
        *_required(sa.String, "destination", "message"),
        *_required(sa.String(20), "state"),
        *_required(sa.JSON, "outcomes"),
        *_required(sa.Integer, "attempts"),
        *_required(sa.DateTime, "started_at"),
        *_optional(sa.DateTime, "next_attempt_at", "finished_at"),
        sa.Column("job_id", sa.String),
    )
    _index("deliveries", "report_id")
    _index("deliveries", "state")

    op.create_table(
        "fetches",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.String, "accession_number", "source", "message", "requested_by"),
        *_required(sa.String(20), "state"),
        *_required(sa.DateTime, "requested_at"),
    )

    op.create_table(
        "heartbeats",
        sa.Column("worker", sa.String, primary_key=True),
        *_required(sa.Integer, "beats"),
        *_required(sa.DateTime, "seen_at"),
    )
