"""The ways in which a deployment hears of files, and the ways in which a contract names its places."""

from rig.samples import json_lines, with_ids
from rig.waiting import eventually


def test_nested_prefixes_each_get_their_files(lake, holds):
    outer, inner = lake["outer"], lake["inner"]
    # This one was there before the first apply.
    holds(inner, "early")

    outer.source.put("us/a.json", with_ids("us"))
    outer.source.put("eu/a.json", with_ids("eu"))
    outer.source.put("europe.json", with_ids("europe"))

    holds(outer, "early", "eu", "europe", "us")
    holds(inner, "early", "eu")


def test_another_subscriber_of_the_topic_is_left_undisturbed(lake):
    sqs, source = lake.emulator.client("sqs"), lake["outer"].source
    queue = sqs.get_queue_url(QueueName="neighbour")["QueueUrl"]
    # A hidden name below the stream's prefix, so that landfall's queue takes the event and no table changes.
    keys = ["sales/_for-both", "stock/for-the-neighbour"]
    heard = []

    def heard_all():
        answer = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)
        heard.extend(message["Body"] for message in answer.get("Messages", []))
        return all(any(key in body for body in heard) for key in keys)

    for key in keys:
        source.s3.put_object(Bucket=source.bucket, Key=key, Body=b"")

    eventually("the neighbour to hear of both uploads", heard_all)
    lake.settle()
    assert [len(lake.messages(key)) for key in keys] == [1, 0]
    assert [rule["Id"] for rule in source.notifications()["TopicConfigurations"]] == ["theirs"]


def test_events_may_come_through_eventbridge(lake, holds):
    stream = lake["bridged"]
    # Decoding the first or second key would give the third.
    names = ["a+b.json", "a%20b.json", "a b.json", "é.json"]

    for name in names:
        stream.source.put(name, with_ids(name))

    holds(stream, *names)
    assert len(lake.messages("Object Created")) == len(names)


def test_a_contract_may_name_a_volume_and_a_catalog(lake, holds):
    stream = lake["named"]

    stream.source.put("a.json", with_ids("a"))

    holds(stream, "a")


def test_the_glue_table_follows_the_delta_table(lake, holds):
    stream = lake["glued"]

    def described():
        return lake.emulator.client("glue").get_table(DatabaseName="bronze", Name="glued")["Table"]

    def columns():
        return {column["Name"]: column["Type"] for column in described()["StorageDescriptor"]["Columns"]}

    stream.source.put("a.json", with_ids("a"))
    holds(stream, "a")
    assert described()["StorageDescriptor"]["Location"].rstrip("/") == stream.table
    assert described()["Parameters"]["table_type"].lower() == "delta"
    assert columns()["id"] == "string"

    stream.source.put("b.json", json_lines({"id": "b", "colour": "red"}))
    holds(stream, "a", "b")
    assert columns()["colour"] == "string"
