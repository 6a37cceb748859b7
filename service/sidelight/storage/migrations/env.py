"""Alembic's entry point. `storage.database.migrate` supplies a connection that holds the lock."""

from alembic import context

from sidelight.storage.base import Base

context.configure(connection=context.config.attributes["connection"], target_metadata=Base.metadata)
context.run_migrations()
