"""The textfile collector."""

import os

import pytest
from harness.agent import NODE_ROUTE, dump
from harness.machine import write_tree

BACKUP = """\
# HELP backup_seconds How long a backup took.
# TYPE backup_seconds histogram
backup_seconds_bucket{le="10"} 1
backup_seconds_bucket{le="+Inf"} 3
backup_seconds_sum 74.5
backup_seconds_count 3
role{name="trainer",rack="a\\"1"} 1
"""


def test_files_are_passed_on_and_followed_as_they_change(serve, tmp_path):
    write_tree(
        tmp_path, {"backup.prom": BACKUP, "other.prom": 'role{name="builder"} 1\n', "notes.txt": "x y z"}
    )
    agent = serve("--textfile-directory", tmp_path)
    series = agent.scrape(NODE_ROUTE)
    assert series.one("node_textfile_scrape_error") == 0
    assert (series.one("backup_seconds_bucket", le="+Inf"), series.types["backup_seconds_sum"]) == (
        3,
        "histogram",
    )
    assert series.label_values("role", "name") == {"trainer", "builder"}
    backup = tmp_path / "backup.prom"
    assert series.one("node_textfile_mtime_seconds", file=str(backup)) == int(backup.stat().st_mtime)

    backup.unlink()
    (tmp_path / "other.prom").write_text('role{name="builder"} 2\n')
    series = agent.scrape(NODE_ROUTE)
    assert series.select("role") == [({"name": "builder"}, 2)]
    assert "backup_seconds_sum" not in series.names()


@pytest.mark.parametrize(
    "contents",
    [
        "bad{ 1\n",
        "bad 12",
        "bad 1 1700000000\n",
        "node_load1 99\n",
        "backup_seconds_count 9\n",
        None,
        "# a\rbad 1\r",
        '# TYPE bad histogram\nbad_bucket{le="x"} 1\n',
        "bad 1\n" + "".join(f"m{i} 1\n" for i in range(10_001)),
    ],
    ids=[
        "syntax",
        "cut off",
        "timestamp",
        "the agent's name",
        "another file's name",
        "pipe",
        "CR",
        "bound",
        "too many",
    ],
)
def test_a_bad_file_is_flagged_and_costs_no_other(tmp_path, contents):
    write_tree(tmp_path, {"a.prom": BACKUP})
    if contents is None:
        os.mkfifo(tmp_path / "b.prom")
    else:
        (tmp_path / "b.prom").write_text(contents)
    patient = {"RIGWATCH_DEADLINE_MS": "10000"}  # a sanitizer makes the largest file slow
    series = dump("--names", "node", "--textfile-directory", tmp_path, environment=patient)
    assert series.one("node_textfile_scrape_error") == 1
    assert series.one("backup_seconds_count") == 3
    assert series.one("node_load1") != 99
    assert "bad" not in series.names()


def test_a_series_in_two_files_is_served_once(tmp_path):
    write_tree(tmp_path, {"a.prom": 'x{a="1",b="2"} 1\n', "b.prom": 'x{b="2",a="1",c=""} 2\n'})
    series = dump("--names", "node", "--textfile-directory", tmp_path)
    assert (series.one("x"), series.one("rigwatch_series_dropped")) == (1, 1)
    assert series.one("node_textfile_scrape_error") == 1


def test_a_missing_folder_is_an_error(tmp_path):
    assert (
        dump("--names", "node", "--textfile-directory", tmp_path / "gone").one("node_textfile_scrape_error")
        == 1
    )
