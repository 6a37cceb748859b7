"""Studies, their instances, reports and deliveries."""

revision = "0001"
down_revision = None


def upgrade() -> None:
    pass
