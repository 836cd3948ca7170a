import dataclasses
import json
import shutil

import duckdb
import pytest

from theseus_sql import sources
from theseus_sql.cli import main
from theseus_sql.sources.options import ReadOptions

CLICKS = "test experiment.csv clicks --by group"


def control_of(run, line):
    return json.loads(run(f"{line} --format json").stdout)[0]["control"]


def test_where_filters_the_rows(run):
    query = "SELECT avg(clicks) FROM 'experiment.csv' WHERE \"group\" = 'control' AND pageviews > 9"
    expected = duckdb.connect().sql(query).fetchone()[0]
    assert control_of(run, f"{CLICKS} --where 'pageviews > 9'") == pytest.approx(expected)


def test_data_may_be_a_table_of_a_database(run, monkeypatch):
    with duckdb.connect("shop.duckdb") as database:
        database.sql("CREATE SCHEMA web; CREATE TABLE web.visits AS FROM 'experiment.csv'")
    line = "test web.visits clicks --by group"
    assert control_of(run, f"{line} --db shop.duckdb") == pytest.approx(775 / 193)
    monkeypatch.setenv("THESEUS_SQL_DB", "shop.duckdb")
    assert control_of(run, line) == pytest.approx(775 / 193)


def test_data_may_be_a_dbt_model(run, folder):
    with duckdb.connect("shop.duckdb") as database:
        database.sql("CREATE TABLE fct_visits AS FROM 'experiment.csv'")
    node = {"resource_type": "model", "name": "visits", "package_name": "shop"}
    node |= {"database": "shop", "schema": "main", "alias": "fct_visits", "config": {}}
    node |= {"unique_id": "model.shop.visits", "relation_name": '"shop"."main"."fct_visits"'}
    outputs = {"prod": {"type": "duckdb", "path": str(folder / "shop.duckdb")}}
    rest = {"metadata": {"adapter_type": "duckdb", "project_name": "shop"}}
    rest |= {"sources": {}, "metrics": {}, "macros": {}}
    (folder / "target").mkdir()
    for name, content in {
        "dbt_project.yml": {"name": "shop", "profile": "shop"},
        "profiles.yml": {"shop": {"target": "dev", "outputs": outputs}},
        "target/manifest.json": {"nodes": {node["unique_id"]: node}, **rest},
    }.items():
        (folder / name).write_text(json.dumps(content))
    line = "test visits clicks --by group --dbt . --target prod"
    assert control_of(run, line) == pytest.approx(775 / 193)


def test_a_remedy_for_a_file_names_an_option_that_works(run, folder):
    rows = ["組;日;率", *(f"{arm};0{k}/02/2024;{k},5" for arm in ("旧", "新") for k in (1, 2, 3))]
    (folder / "売上.csv").write_bytes("\r\n".join(rows).encode("cp932"))
    line = "test 売上.csv 率 --by 組 --groups 旧 新 --where 'day(日) > 1'"
    assert "--encoding cp932" in run(line, 1).stderr
    assert "--no-dayfirst" in run(f"{line} --encoding cp932", 1).stderr
    assert control_of(run, f"{line} --encoding cp932 --dayfirst") == 3
    assert control_of(run, f"{line} --encoding cp932 --no-dayfirst") == 2.5


def test_every_option_for_reading_is_offered():
    offered = {parameter.name for parameter in main.commands["explain"].params}
    ours = {"words", "in_order"}
    assert {field.name for field in dataclasses.fields(ReadOptions)} - offered == ours


def test_the_name_of_the_output_picks_its_format(run, folder):
    for name, start in {"a.json": "[", "a.CSV": "metric,", "a.txt": "Delta-method"}.items():
        assert run(f"{CLICKS} -o {name}").stdout == ""
        assert (folder / name).read_text().startswith(start)


def test_a_failure_leaves_the_old_output(run, folder):
    (folder / "old.csv").write_text("old")
    run("test experiment.csv klicks --by group -o old.csv", 1)
    assert (folder / "old.csv").read_text() == "old"


def test_no_output_replaces_the_data(run, folder):
    before = (folder / "experiment.csv").read_bytes()
    (folder / "link.csv").symlink_to("experiment.csv")
    assert "would replace DATA" in run(f"{CLICKS} -o ./link.csv", 1).stderr
    line = "test 'exp*.csv' clicks --by group -o experiment.csv"
    assert "would replace DATA" in run(line, 1).stderr
    assert (folder / "experiment.csv").read_bytes() == before
    (folder / "parts").mkdir()
    shutil.copy("experiment.csv", "parts/1.csv")
    assert "would replace DATA" in run("test parts clicks --by group -o parts/1.csv", 1).stderr


def test_verbose_logs_each_statement_on_stderr(run):
    result = run(f"{CLICKS} --verbose")
    assert "SELECT" in result.stderr and "SELECT" not in result.stdout
    assert run(CLICKS).stderr == ""


def test_the_memory_limit_reaches_duckdb(run):
    try:
        run(f"{CLICKS} --memory-limit 128MiB")
        con = sources.table("experiment.csv").get_backend().con
        assert con.sql("SELECT current_setting('memory_limit')").fetchone() == ("128.0 MiB",)
    finally:
        sources.set_memory_limit(None)
