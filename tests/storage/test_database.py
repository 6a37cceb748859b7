from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sidelight.errors import UnusableInputError
from sidelight.settings import Settings
from sidelight.storage.base import Base
from sidelight.storage.database import Database, connect, migrate, open_database
from sidelight.storage.jobs import APPLICATION_VERSION, Job
from sidelight.storage.studies import Study


def test_the_migrations_make_the_tables_that_the_code_declares(tmp_path):
    for module in ("accounts", "audit", "predictions", "studies", "verdicts"):
        import_module(f"sidelight.storage.{module}")
    with open_database(Settings(data_dir=tmp_path)).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_studies_and_their_pending_jobs_survive_an_upgrade(tmp_path):
    settings = Settings(data_dir=tmp_path)
    old = Database(connect(settings))
    migrate(old.engine, "0001")
    jobs = old.jobs
    with old.session() as session:
        session.add(Study(id=1, study_uid="2.25.1"))
        job_id = jobs.enqueue(session, Job.ANALYZE, 1)
    new = open_database(settings)
    (job,) = new.jobs.client.list_workflows()
    with new.session() as session:
        assert session.get(Study, 1).study_uid == "2.25.1"
    assert (job.workflow_id, job.status) == (job_id, "ENQUEUED")
    # Changing any of these strands the jobs that an earlier release left pending.
    assert job.app_version == APPLICATION_VERSION == "jobs-1"
    assert set(Job) >= {"analyze", "read_ahead", "keep_volumes", "deliver", "fetch"}


def test_a_job_is_enqueued_only_if_its_transaction_commits(tmp_path):
    database = open_database(Settings(data_dir=tmp_path))
    jobs = database.jobs
    with pytest.raises(KeyError), database.session() as session:
        jobs.enqueue(session, Job.FETCH, 1)
        raise KeyError
    assert jobs.client.list_workflows() == []


def test_a_database_of_a_newer_release_is_refused(tmp_path):
    settings = Settings(data_dir=tmp_path)
    with open_database(settings).engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnusableInputError, match="newer Sidelight"):
        open_database(settings)
