"""When runs start, and when they do not."""

from deltalake import DeltaTable

from rig import tables
from rig.samples import with_ids
from rig.stream import landfall


def test_a_scheduled_stream_records_arrivals_and_waits_for_its_schedule(lake, holds):
    stream = lake["scheduled"]
    stream.source.put("a.json", with_ids("a"))
    stream.wait_state("a.json", "PENDING")
    lake.settle()
    assert tables.count(stream.table) == 0

    lake.fire("scheduled", "run")

    holds(stream, "a")


def test_a_stream_that_only_lists_loads_on_its_schedule(annex, holds):
    stream = annex["listed"]

    # The `terraform` fixture uploaded the file. The emulator's own clock fires the schedule.
    holds(stream, "a")
    assert stream.source.notifications() == {}
    assert annex.messages("listed.json") == []


def test_a_paused_stream_records_arrivals_and_loads_them_on_resume(lake, holds):
    stream = lake["paused"]
    stream.ask("pause")

    stream.source.put("a.json", with_ids("a"))

    stream.wait_state("a.json", "PENDING")
    lake.settle()
    assert tables.count(stream.table) == 0
    everything = {row["stream"]: row for row in landfall("status", "--all", "--deployment", lake.name)}
    assert everything.keys() == lake.streams.keys()
    assert [label for label, row in everything.items() if row["paused"]] == ["paused"]
    backlog = everything["paused"]
    assert (backlog["numFilesOutstanding"], backlog["numBytesOutstanding"]) == (1, len(with_ids("a")))

    stream.ask("resume")
    holds(stream, "a")
    assert stream.ask("status")["numFilesOutstanding"] == 0


def test_the_daily_maintenance_compacts_and_changes_no_row(lake, holds):
    stream = lake["maintained"]
    ids = list("abcdefghijkl")
    for value in ids:
        stream.source.put(f"{value}.json", with_ids(value))
    holds(stream, *ids)

    lake.fire("maintained", "maintain")

    holds(stream, *ids)
    assert len(DeltaTable(stream.table).file_uris()) == 1
    stream.ask("verify")
