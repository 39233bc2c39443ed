"""Delta readers other than delta-rs, which shares its code with the crate that landfall writes with."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import chdb
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

from rig.stream import Row


@dataclass(frozen=True)
class Sail:
    """Sail follows changes of schema, and supports VARIANT and type widening."""

    session: Any

    def rows(self, table: str, *expressions: str) -> list[Row]:
        """The column `id` and each expression, in the order of `id`."""
        frame = self.session.read.format("delta").load(table).selectExpr("id", *expressions).orderBy("id")
        return [row.asDict(recursive=True) for row in frame.collect()]

    def ids(self, table: str) -> list[Any]:
        return [row["id"] for row in self.rows(table)]


@contextmanager
def sail() -> Iterator[Sail]:
    server = SparkConnectServer(ip="127.0.0.1", port=0)
    server.start()
    try:
        host, port = server.listening_address
        session = SparkSession.builder.remote(f"sc://{host}:{port}").getOrCreate()
        yield Sail(session)
        session.stop()
    finally:
        server.stop()


def clickhouse_ids(endpoint: str, table: str) -> list[Any]:
    """The column `id` of a table on the emulator, by ClickHouse's own C++ reader instead of the Delta kernel."""
    query = """
        SELECT id FROM deltaLake({url:String}, 'test', 'test') ORDER BY id
        SETTINGS allow_experimental_delta_kernel_rs = 0
    """
    answer = chdb.query(query, "JSONEachRow", params={"url": f"{endpoint}/{table.removeprefix('s3://')}"})
    return [json.loads(line)["id"] for line in answer.bytes().splitlines()]
