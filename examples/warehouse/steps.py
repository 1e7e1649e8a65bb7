"""The pipeline's Python steps. They run in dbt's virtualenv, which has no cronlite.

A night's run does the day before it, and replaces that day's data, so it can be run again.
"""

import csv
import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

DATA = Path(os.environ["DATA"])


def extract(run):
    customer, day = os.environ["CUSTOMER"], run.previous_time.date()
    orders, page = [], 1
    while page:
        query = urlencode({"customer": customer, "day": day, "page": page})
        try:
            with urlopen(f"{os.environ['API']}/orders?{query}", timeout=30) as reply:
                answer = json.load(reply)
        except HTTPError as error:
            if error.code == 429:
                run.fail("rate_limited", retry_after=error.headers["Retry-After"])
            raise
        orders += answer["orders"]
        page = answer["next"]
    rows = [(day, each["id"], customer, each["currency"], each["amount"]) for each in orders]
    _write(f"orders/{day}/{customer}.csv", rows)
    return {"rows": len(rows)}


def load(run):
    day = run.previous_time.date()
    with _warehouse() as db:
        db.begin()
        for table, files, columns in (
            ("orders", f"orders/{day}/*.csv", "id text, customer text, currency text, amount int"),
            ("rates", f"rates/{day}.csv", "currency text, euros decimal(8, 4)"),
        ):
            db.execute(f"create table if not exists {table} (day date, {columns})")
            db.execute(f"delete from {table} where day = ?", [day])
            source = "select * from read_csv(?, header = false)"
            db.execute(f"insert into {table} {source}", [str(DATA / files)])
        db.commit()
    # What the API gave, as counted by the very extracts that this run waited for.
    return {"rows": sum(int(runs[0]["outputs"]["rows"]) for runs in run.inputs.values())}


def refunds(run):
    day = run.previous_time.date()
    rows = _query("select id, euros from sales where day = ? and euros < 0 order by id", day)
    if not rows:
        run.skip("no refunds")
    _write(f"reports/{day}-refunds.csv", rows)
    return {"refunds": len(rows)}


def report(run):
    day = run.previous_time.date()
    rows = _query("select customer, euros from revenue where day = ? order by euros desc", day)
    _write(f"reports/{day}.csv", rows)
    return {"euros": sum(euros for _, euros in rows)}


def check_rows(day, expected):
    [(found,)] = _query("select count(*) from sales where day = ?", day)
    if found != expected:
        sys.exit(f"the API gave {expected} orders for {day}, but sales has {found}")


def _warehouse():
    import duckdb  # Not at the top: it is slow to import, and the extracts do not need it.

    return duckdb.connect(DATA / "warehouse.duckdb")


def _query(sql, *values):
    with _warehouse() as db:
        return db.execute(sql, values).fetchall()


def _write(name, rows):
    (DATA / name).parent.mkdir(parents=True, exist_ok=True)
    with open(DATA / name, "w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    check_rows(os.environ["CRONLITE_PREVIOUS_DATE"], int(sys.argv[1]))
