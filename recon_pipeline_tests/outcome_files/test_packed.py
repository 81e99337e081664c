import gzip
import io
import zipfile

import pytest
from xlsxwriter import Workbook

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables import limits, read_outcomes

from ..workbench import LABELS, ago

SOURCE = Source.model_validate(LABELS)
PLAIN = b"id,at,ok\na,2026-03-01,yes\nb,2026-03-02,no\n"
GZIPPED = gzip.compress(PLAIN)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def with_directory_entry(archive, offset, new):
    at = archive.index(b"PK\x01\x02") + offset
    return archive[:at] + new + archive[at + len(new) :]


def workbook():
    with Workbook(data := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(PLAIN.decode().split()):
            sheet.write_row(line, 0, row.split(","))
    return data.getvalue()


READ = {
    "a.csv.gz": GZIPPED,
    "TWO MEMBERS.CSV.GZ": gzip.compress(PLAIN[:15]) + gzip.compress(PLAIN[15:]),
    "a.zip": zipped({"a.csv": PLAIN}),
    "mac.zip": zipped({"x/": "", "x/a.csv": PLAIN, "__MACOSX/x/._a.csv": "?", "x/.DS_Store": "?", "README.txt": "?"}),
    "holds a workbook.zip": zipped({"./a.xlsx": workbook()}),
    "is a workbook.zip": workbook(),
    "a.xlsx": workbook(),
}
REFUSED = {
    "cut.csv.gz": (GZIPPED[:-6], "cut short"),
    "second member cut.csv.gz": (GZIPPED + GZIPPED[:20], "cut short"),
    "plain.csv.gz": (PLAIN, "not a .gz file"),
    "packed.csv": (GZIPPED, "end its name in .gz"),
    "nothing.csv.gz": (gzip.compress(b""), "empty"),
    "1.csv": (b"", "empty"),
    "part-00000.parquet": (b"", "empty"),
    "no format.gz": (GZIPPED, "not a format"),
    "twice.csv.gz": (gzip.compress(GZIPPED), "another archive"),
    "a.tar.gz": (GZIPPED, "another archive"),
    "cut.zip": (READ["a.zip"][:-30], "cut short"),
    "empty.zip": (zipped({}), "no data file"),
    "nested.zip": (zipped({"a.zip": READ["a.zip"]}), "another archive"),
    "two.zip": (zipped({"a.csv": PLAIN, "b.csv.1": PLAIN}), "2 files"),
    "locked.zip": (with_directory_entry(READ["a.zip"], 8, b"\1"), "password"),
    "bzip2.zip": (zipped({"a.csv": PLAIN}, zipfile.ZIP_BZIP2), "Deflate"),
    "large.csv.gz": (gzip.compress(PLAIN * 500) + GZIPPED, "unpacked file is larger"),
    "large.zip": (zipped({"a.csv": PLAIN * 500}), "unpacked file is larger"),
    "claims to be small.zip": (with_directory_entry(zipped({"a.csv": PLAIN * 500}), 24, b"\x1a\0\0\0"), "damaged"),
}


@pytest.mark.parametrize("name", READ)
def test_a_packed_file_reads_as_the_plain_one(name):
    assert list(read_outcomes(name, READ[name], SOURCE)) == list(read_outcomes("a.csv", PLAIN, SOURCE))


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    data, cause = REFUSED[name]
    with pytest.raises(ReconError, match=cause):
        read_outcomes(name, data, SOURCE)


@pytest.mark.slow
def test_a_packed_file_is_known_by_what_it_unpacks_to(bench):
    bench.settings(sources={"qa": LABELS})
    first = f"id,at,ok\na,{ago(1)},yes\n".encode()
    grown = first + f"b,{ago(1)},no\n".encode()
    plain = bench.write("inbox/qa/a.csv", first)
    bench.run()
    plain.unlink()
    bench.write("inbox/qa/a.csv.gz", gzip.compress(first))
    assert not bench.run().counts["files"]
    bench.write("inbox/qa/a.csv.gz", gzip.compress(grown))
    bench.run()
    assert bench.statuses() == ["superseded", "unmatched", "unmatched"]

    bench.recon("retract", "inbox/qa/a.csv.gz", "--yes")
    bench.write("inbox/qa/again.zip", zipped({"other name.csv": grown}))
    assert not bench.run().counts["files"]
    (bench.project.inbox / "qa/again.zip").unlink()
    bench.write("inbox/qa/a.csv.gz", gzip.compress(grown + f"c,{ago(1)},no\n".encode()))
    assert not bench.run().counts["files"]
