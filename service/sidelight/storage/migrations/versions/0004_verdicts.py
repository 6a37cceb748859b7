"""Readers' verdicts on marks."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _statement() -> list[sa.Column[Any]]:
    return [
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("report_id", sa.Integer, sa.ForeignKey("reports.id"), nullable=False, index=True),
        sa.Column("source", sa.String(20), nullable=False),
        sa.Column("username", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("retracted_at", sa.DateTime),
    ]


def upgrade() -> None:
    op.create_table(
        "sites",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study_id", sa.Integer, sa.ForeignKey("studies.id"), nullable=False, index=True),
        sa.Column("series_uid", sa.String, nullable=False),
        sa.Column("fingerprint", sa.String, nullable=False),
        sa.Column("images", sa.Integer, nullable=False),
        sa.Column("x_mm", sa.Double, nullable=False),
        sa.Column("y_mm", sa.Double, nullable=False),
        sa.Column("z_mm", sa.Double, nullable=False),
        sa.Column("diameter_mm", sa.Double, nullable=False),
        sa.Column("added", sa.Boolean, nullable=False),
        sa.Column("partner_id", sa.Integer, sa.ForeignKey("sites.id")),
    )
    op.create_table(
        "verdicts",
        *_statement(),
        sa.Column("site_id", sa.Integer, sa.ForeignKey("sites.id"), nullable=False, index=True),
        sa.Column("marked_by", sa.String),
        sa.Column("decision", sa.String(20), nullable=False),
        sa.Column("reason", sa.String(20)),
    )
    op.create_table("sign_offs", *_statement(), sa.Column("fingerprint", sa.String, nullable=False))
    key = op.create_table("pseudonym_key", sa.Column("secret", sa.String, primary_key=True))
    op.bulk_insert(key, [{"secret": secrets.token_hex(32)}])
