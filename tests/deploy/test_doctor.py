"""`doctor` names each link that is broken, and finds nothing once it is mended."""

import json
from contextlib import contextmanager

import pytest


@contextmanager
def bucket_deleted(deployment, stream):
    source = stream.source
    document = source.notifications()
    source.s3.delete_bucket(Bucket=source.bucket)
    try:
        yield
    finally:
        deployment.emulator.new_bucket(source.bucket).notify(document)


def notification_removed(deployment, stream):
    return stream.source.events_off()


@contextmanager
def filter_for_other_keys(deployment, stream):
    sns = deployment.emulator.client("sns")
    topic = deployment.outputs["topic_arns"][stream.source.bucket]
    [subscription] = sns.list_subscriptions_by_topic(TopicArn=topic)["Subscriptions"]
    which = {"SubscriptionArn": subscription["SubscriptionArn"]}
    right = sns.get_subscription_attributes(**which)["Attributes"]["FilterPolicy"]
    wrong = json.dumps({"Records": {"s3": {"object": {"key": [{"prefix": "elsewhere/"}]}}}})
    sns.set_subscription_attributes(**which, AttributeName="FilterPolicy", AttributeValue=wrong)
    try:
        yield
    finally:
        sns.set_subscription_attributes(**which, AttributeName="FilterPolicy", AttributeValue=right)


@contextmanager
def queue_not_polled(deployment, stream):
    client = deployment.emulator.client("lambda")
    found = client.list_event_source_mappings(FunctionName=deployment.function("file-arrival"))
    [mapping] = found["EventSourceMappings"]
    client.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
    try:
        yield
    finally:
        client.update_event_source_mapping(UUID=mapping["UUID"], Enabled=True)


@contextmanager
def function_throttled_to_nothing(deployment, stream):
    # Not the scheduler, which this deployment's other stream may need meanwhile.
    client, name = deployment.emulator.client("lambda"), deployment.function("file-arrival")
    client.put_function_concurrency(FunctionName=name, ReservedConcurrentExecutions=0)
    try:
        yield
    finally:
        client.delete_function_concurrency(FunctionName=name)


@contextmanager
def checkpoint_set_to_expire(deployment, stream):
    bucket, _, folder = stream.table.removeprefix("s3://").partition("/")
    rule = {"ID": "tidy", "Status": "Enabled", "Filter": {"Prefix": f"{folder}/"}, "Expiration": {"Days": 30}}
    stream.source.s3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration={"Rules": [rule]})
    try:
        yield
    finally:
        stream.source.s3.delete_bucket_lifecycle(Bucket=bucket)


BREAKAGES = {
    "bucket": bucket_deleted,
    "notification": notification_removed,
    "filter": filter_for_other_keys,
    "queue": queue_not_polled,
    "functions": function_throttled_to_nothing,
    "lifecycle": checkpoint_set_to_expire,
}


@pytest.mark.parametrize("link", BREAKAGES)
def test_doctor_finds_the_broken_link(annex, link):
    stream = annex["patient"]

    with BREAKAGES[link](annex, stream):
        report = stream.ask("doctor", status=3)

    # What lies behind a broken link may show as broken too, so the first is the one that counts.
    first = next(found for found in report["links"] if not found["ok"])
    assert (report["ok"], first["link"]) == (False, link)
    assert first["finding"]
    assert first["fix"]
    assert stream.ask("doctor")["ok"]


@pytest.mark.parametrize("label", ["inner", "bridged", "named"])
def test_doctor_finds_no_fault_in_the_other_routes(lake, label):
    report = lake[label].ask("doctor")

    assert {found["link"]: found["ok"] for found in report["links"]} == dict.fromkeys([*BREAKAGES, "table"], True)
