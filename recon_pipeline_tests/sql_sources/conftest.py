import sqlite3
from contextlib import closing

import pytest

from ..servers import postgres_programs, postgres_server


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    """The database that DB_URL names, by a path relative to the project."""
    monkeypatch.setenv("DB_URL", "sqlite:///truth.db")
    with closing(sqlite3.connect(tmp_path / "truth.db", isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


@pytest.fixture(scope="session")
def postgres_url():
    if not postgres_programs():
        pytest.skip("needs the PostgreSQL server: apt-get install postgresql")
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres(postgres_url, monkeypatch):
    """A cursor on the empty database that DB_URL names."""
    import psycopg2

    monkeypatch.setenv("DB_URL", postgres_url)
    with closing(psycopg2.connect(postgres_url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        yield cursor
