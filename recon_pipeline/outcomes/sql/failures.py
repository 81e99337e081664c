"""Why a query failed, in recon's own words. Those of drivers quote the host, the user and cells."""

import re

from sqlalchemy.exc import DBAPIError, NoSuchModuleError

TIMED_OUT = "the database did not finish within `timeout`"
_WRITES = "the query may only read, and the database refused it"
_LOGIN = "the database refused the user name or password"
_NO_DATABASE = "the server has no such database"
_NOT_ALLOWED = "the database user may not read what the query names"
_NO_TABLE, _NO_COLUMN, _NO_FUNCTION = (f"the database has no such {what}" for what in ("table", "column", "function"))
_SYNTAX = "the query has a syntax error"
_UNREACHABLE = "the server cannot be reached"
_LOST = "the connection was lost"

# PostgreSQL's SQLSTATE, MySQL's number and SQLite's name.
_CODES = {
    TIMED_OUT: ("57014", "3024", "1969", "SQLITE_INTERRUPT"),
    _WRITES: ("25006", "1792", "SQLITE_READONLY"),
    _LOGIN: ("28P01", "28000", "1045"),
    _NO_DATABASE: ("3D000", "1049"),
    _NOT_ALLOWED: ("42501", "1044", "1142", "1143"),
    _NO_TABLE: ("42P01", "1146"),
    _NO_COLUMN: ("42703", "1054"),
    "the database has no such function, or cannot compare these types": ("42883", "1305"),
    _SYNTAX: ("42601", "1064"),
    _UNREACHABLE: ("2002", "2003", "2005"),
    _LOST: ("57P01", "2006", "2013"),
    "a cell cannot be converted to the type that the query asks for": ("22P02", "22007", "22008", "22003"),
    "the SQLite file does not exist or cannot be opened": ("SQLITE_CANTOPEN",),
    "the file is no SQLite database, or is damaged": ("SQLITE_NOTADB", "SQLITE_CORRUPT"),
    "the database is locked": ("SQLITE_BUSY",),
}
# For failures that have no code of their own. These choose only the wording.
_PHRASES = {
    _LOGIN: r"authentication failed|no password supplied|role .* does not exist|pg_hba",
    _NO_DATABASE: r"database .* does not exist",
    TIMED_OUT: r"timeout expired|timed out",
    _UNREACHABLE: r"Connection refused|could not translate host|unreachable|No route|Is the server running",
    _LOST: r"closed the connection|connection .* closed",
    "the encrypted connection failed": r"SSL",
    _WRITES: r"data-modifying",
    _NO_TABLE: r"no such table",
    _NO_COLUMN: r"no such column",
    _NO_FUNCTION: r"no such function",
    "a column's name fits several tables": r"ambiguous",
    _SYNTAX: r"syntax error|incomplete input|unrecognized token",
    "the query has a parameter other than `:since`": r"supply a value for binding",
    "a cell is not UTF-8": r"Could not decode",
}
_NAMED = re.compile(r"""(?:no such \w+:|relation|column|near|function) ["']?([\w.]+)""")


def why_failed(error: Exception, query: str, dialect: str) -> str:
    if isinstance(error, ImportError | NoSuchModuleError):
        return _what_to_install(error, dialect)
    cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
    number = next((one for one in cause.args[:1] if isinstance(one, int)), None)
    names = ("pgcode", "sqlstate", "sqlite_errorname")
    code = str(next(filter(None, [number, *(getattr(cause, name, None) for name in names)]), ""))
    message = str(cause).partition("\n")[0]
    fitting = [why for why, codes in _CODES.items() if code in codes]
    fitting += [why for why, phrase in _PHRASES.items() if re.search(phrase, message)]
    if not fitting:
        return f"the database or its driver reported {type(cause).__name__} {code}".strip()
    # Only a word of the query itself is repeated.
    named = _NAMED.search(message) if fitting[0] in (_NO_TABLE, _NO_COLUMN, _NO_FUNCTION, _SYNTAX) else None
    if named and named[1].lower() in re.findall(r"[\w.]+", query.lower()):
        return f"{fitting[0]}: `{named[1]}`"
    return fitting[0]


def _what_to_install(error: Exception, dialect: str) -> str:
    module = (error.name or "").partition(".")[0] if isinstance(error, ImportError) else ""
    if module == "psycopg2":
        return "the driver for PostgreSQL is missing: pip install 'recon-pipeline[postgres]'"
    if module:
        package = {"MySQLdb": "mysqlclient", "mysql": "mysql-connector-python"}.get(module, module)
        return f"the database's driver is missing: pip install {package}"
    return f"SQLAlchemy does not know this kind of address; install its dialect, such as sqlalchemy-{dialect}"
