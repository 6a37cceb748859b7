"""Recurrence risks that the service gave."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    texts = ("actor", "interface", "model_version", "model_sha256")
    op.create_table(
        "risk_requests",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        *(sa.Column(name, sa.String, nullable=False) for name in texts),
    )
    entered = ("age", "psa", "gleason_primary", "gleason_secondary")
    optional = ("prostate_volume", "cores_total", "cores_positive")
    results = ("risk_5y", "risk_5y_low", "risk_5y_high")
    op.create_table(
        "predictions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Integer, sa.ForeignKey("risk_requests.id"), nullable=False),
        sa.Column("clinical_stage", sa.String, nullable=False),
        *(sa.Column(name, sa.Double, nullable=name in optional) for name in entered + optional),
        *(sa.Column(name, sa.Double, nullable=False) for name in results),
    )
    op.create_index("ix_predictions_request_id", "predictions", ["request_id"])
