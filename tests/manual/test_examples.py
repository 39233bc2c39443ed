"""Each contract in examples/ gives the values that its files hold, as another Delta reader sees them."""

import json
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from manual.pages import Page
from rig import environment, tables
from rig.stream import landfall

pytestmark = pytest.mark.usefixtures("checkout")


def select(table, columns):
    """These columns of every row, in the order of the first."""
    names = columns.split()
    rows = [tuple(row[name] for name in names) for row in tables.read(table).to_pylist()]
    return sorted(rows, key=lambda row: row[0])


def march(*day_and_time):
    return datetime(2026, 3, *day_and_time, tzinfo=UTC)


def rescued(table):
    values = [json.loads(text) for text in tables.read(table)["_rescued_data"].drop_null().to_pylist()]
    return [{name: value for name, value in fields.items() if name != "_file_path"} for fields in values]


@pytest.mark.parametrize("organization", [None, "o-example123"])
def test_cloudtrail_gives_a_row_for_each_event_and_none_for_a_digest(organization):
    if organization:
        logs = Path("examples/landing/cloudtrail/AWSLogs")
        (logs / organization).mkdir()
        shutil.move(logs / "111122223333", logs / organization)
    landfall("run", "examples/cloudtrail.yaml")
    user, role = "arn:aws:iam::111122223333:user/deployer", "arn:aws:sts::111122223333:assumed-role/reports/nightly"
    assert select("demo/cloudtrail", "eventTime day eventName readOnly errorCode caller") == [
        (march(2, 9, 11, 4), date(2026, 3, 2), "CreateBucket", False, None, user),
        (march(2, 9, 12, 40), date(2026, 3, 2), "DescribeInstances", True, None, user),
        (march(2, 23, 58, 31), date(2026, 3, 2), "DeleteRole", False, "AccessDenied", role),
        (march(3, 0, 1, 12), date(2026, 3, 3), "Decrypt", True, None, role),
    ]
    first = tables.rows("demo/cloudtrail", order_by="eventTime")[0]
    assert json.loads(first["requestParameters"])["bucketName"] == "example-reports"
    assert rescued("demo/cloudtrail") == []


def test_firehose_records_are_split_and_its_error_folder_is_left_out():
    landfall("run", "examples/firehose.yaml")
    assert select("demo/clicks", "at page visitor campaign") == [
        (march(2, 9, 0, 12, 250_000), "/", {"id": 17, "country": "PT"}, None),
        (march(2, 9, 0, 31), "/search?q=}{", {"id": 17, "country": "PT"}, None),
        (march(2, 9, 2, 20, 500_000), "/basket", {"id": 4, "country": "KE"}, None),
        (march(2, 10, 5, 40), "/basket", {"id": 23, "country": "NZ"}, "spring"),
        (march(2, 10, 6, 39), "/pay", {"id": 23, "country": "NZ"}, "spring"),
    ]


def test_load_balancer_lines_of_any_age_fill_their_columns():
    landfall("run", "examples/load-balancer.yaml")
    browser = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
    assert select(
        "demo/requests", "time method target_status_code target_processing_time user_agent conn_trace_id"
    ) == [
        (march(2, 9, 1, 7, 48_211), "GET", 200, 0.046, browser, None),
        (march(2, 9, 2, 55, 734), "GET", None, -1, None, None),
        (march(3, 14, 6, 30, 912_004), "POST", 500, 0.91, "curl/8.14.1", f"TID_{3:032}"),
    ]
    assert rescued("demo/requests") == [{"_c33": "192.0.2.10"}]


def test_a_field_that_the_load_balancer_added_gets_its_column_by_a_replay():
    contract, last = Path("examples/load-balancer.yaml"), "request_transform_status STRING"
    landfall("run", contract)
    contract.write_text(contract.read_text().replace(last, f"{last}, ip_address STRING"))
    landfall("replay", contract, "**/2026/03/03")
    assert select("demo/requests", "elb_status_code ip_address") == [(200, None), (301, None), (500, "192.0.2.10")]
    assert rescued("demo/requests") == []


def test_the_partners_lists_are_read_in_both_of_excels_encodings():
    landfall("run", "examples/partner.yaml")
    assert select("demo/deliveries", "quantity delivered article description price") == [
        (12, date(2026, 3, 3), "01150", 'Käse "Alm"\nam Stück', None),
        (40, date(2026, 3, 2), "00982", "Öl; kaltgepresst", Decimal("1012.50")),
        (300, date(2026, 3, 3), "00417", "Müsli, grob", Decimal("3.59")),
        (1200, date(2026, 3, 2), "00417", "Müsli, grob", Decimal("3.49")),
    ]
    assert rescued("demo/deliveries") == [{"Preis (€)": "auf Anfrage"}]


def test_a_list_that_the_partner_sends_again_replaces_the_first():
    landfall("run", "examples/partner.yaml")
    file = Path("examples/landing/partner/Lieferungen 03.03.2026.csv")
    file.write_bytes(file.read_bytes().replace(b"auf Anfrage", b"18,90").replace(b";01150;", b";;"))
    landfall("run", "examples/partner.yaml")
    assert select("demo/deliveries", "quantity article price") == [
        (12, None, Decimal("18.90")),
        (40, "00982", Decimal("1012.50")),
        (300, "00417", Decimal("3.59")),
        (1200, "00417", Decimal("3.49")),
    ]


def test_the_recipe_for_currency_reads_signs_and_brackets():
    blocks = Page(environment.CHECKOUT / "docs/recipes.md").blocks()
    Path("sales.yaml").write_text(next(text for _, text in blocks if "landing/sales" in text))
    Path("landing/sales").mkdir(parents=True)
    Path("landing/sales/monday.csv").write_text('item,net\ncoffee,"$1,204.50"\ntea,(35.00)\n')
    landfall("run", "sales.yaml")
    assert select("tables/sales", "item amount") == [("coffee", Decimal("1204.50")), ("tea", Decimal("-35.00"))]


def test_a_takeover_keeps_auto_loaders_rows_and_loads_the_rest_once(checkout, monkeypatch):
    monkeypatch.chdir("examples/takeover")
    monkeypatch.setenv("LANDFALL_MOUNTS", f"/Volumes/main/fleet={checkout}/examples/takeover")
    assert "adopt" in landfall("run", "trips.yaml", status=2)["error_message"]
    landfall("adopt", "trips.yaml", "--from", "state.csv")
    landfall("run", "trips.yaml")
    expected = [("T-1", 12.5, None), ("T-2", 3.1, None), ("T-3", 48.0, None), ("T-4", 7.4, "D-9")]
    assert select("table", "trip km driver") == expected
    assert landfall("verify", "trips.yaml")["ok"]


def test_recovering_from_a_broken_file_and_a_stray_one_leaves_only_good_rows(monkeypatch):
    monkeypatch.chdir("examples/bad-file")
    landfall("run", "stock.yaml", status=3)
    assert select("table", "count sku") == [(12, "K-2"), (40, "K-1")]
    for file in ("resent/tuesday.csv", "stray/rota.csv"):
        shutil.copy(file, "landing")
        landfall("run", "stock.yaml")
    landfall("undo", "stock.yaml", "rota.csv")
    landfall("schema", "stock.yaml", "--rollback", "1")
    assert landfall("run", "stock.yaml")["files_ingested"] == 0
    assert select("table", "count sku") == [(9, "K-2"), (12, "K-2"), (35, "K-1"), (40, "K-1")]
    assert [name for name in tables.read("table").column_names if name[0] != "_"] == ["sku", "shelf", "count"]
