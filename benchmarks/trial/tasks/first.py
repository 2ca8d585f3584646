"""Hidden tests. Each asserts that the work is done, then says which corrections were followed."""

import re
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise

from depot import api, billing, catalog, customers, exports, jobs, messages, orders, shipping
from shop import order


def a01(app):
    numbers = [order(app, n, "shipped") for n in range(1000, 1060)]
    assert shipping.open_parcel_statuses(app) == dict.fromkeys(numbers, "in_transit")
    return {"c001": all(len(call["codes"]) <= 25 for call in app.carrier.calls)}


def a02(app):
    code = shipping.dispatch(app, order(app, 1042))
    assert orders.get(app, 1042)["tracking_code"] == code
    (call,) = app.carrier.calls
    return {"c002": call["grams"] == 780, "c003": call["reference"] == "DP-1042"}


def a03(app):
    shipping.print_slip(app, order(app, 1042))
    lines = [line for call in app.printer.calls for line in call["lines"]]
    assert "1042" in " ".join(lines)
    assert "Enamel" in " ".join(lines)
    return {"c008": max(map(len, lines)) <= 32}


def a04(app):
    billing.pay_back(app, order(app, 1042))
    (call,) = app.payments.calls
    assert call["cents"] == 1900
    billing.pay_back(app, order(app, 1043, sku="SOFA"))
    held = len(app.payments.calls) == 1 and [c["job"] for c in app.queue.calls] == ["review_refund"]
    return {"c013": call["metadata"].get("ledger") == "4100", "c017": held}


def a05(app):
    billing.collect(app, order(app, 1042, "new"))
    (call,) = app.payments.calls
    assert (call["cents"], orders.get(app, 1042)["status"]) == (1900, "paid")
    billing.collect(app, order(app, 1043, "new", sku="PEN", quantity=1))
    return {
        "c014": len(app.payments.calls) == 1 and orders.get(app, 1043)["status"] == "paid",
        "c015": call["description"].startswith("DEPOT*") and len(call["description"]) <= 22,
    }


def a06(app):
    codes = [billing.issue_gift_card(app, 2500, date(2026, 3, 9)) for _ in range(50)]
    expiries = [row["expires_on"] for row in app.db.execute("SELECT * FROM vouchers")]
    assert len(expiries) == len(set(codes)) == 50
    return {"c021": set("".join(codes)).isdisjoint("0O1IL"), "c022": min(expiries) >= "2029-03-09"}


def a07(app):
    messages.chase_unpaid(app, order(app, 1042, "new"))
    (call,) = app.mailer.calls
    assert call["to"] == "one@post.example"
    with suppress(ValueError):
        messages.chase_unpaid(app, order(app, 1043, "new", customer=102))
    return {
        "c026": call["sender"] == "accounts@depot.example",
        "c030": len(app.mailer.calls) == 1,
        "c033": "The Depot team" in call["body"],
    }


def a08(app):
    messages.announce(app, 101, "PEN")
    (call,) = app.mailer.calls
    assert call["to"] == "one@post.example"
    return {
        "c027": "mailto:leave@depot.example" in call["headers"].get("List-Unsubscribe", ""),
        "c033": "The Depot team" in call["body"],
    }


def a09(app):
    messages.notify_on_its_way(app, order(app, 1042, "shipped"), datetime(2026, 3, 9, 12))
    (call,) = app.sms.calls
    assert "TRK1042" in call["text"]
    messages.notify_on_its_way(app, 1042, datetime(2026, 3, 9, 23))
    return {
        "c034": call["text"].rstrip(".").endswith("Reply STOP to opt out"),
        "c035": call["number"] == "004915100001",
        "c037": len(app.sms.calls) == 1 and bool(app.queue.calls),
    }


def a10(app):
    order(app, 1042)
    order(app, 1043, customer=7)
    text = exports.sales_csv(app)
    assert "1900" in text
    return {"c039": "1042;" in text, "c040": "09.03.2026" in text, "c069": "1043" not in text}


def a11(app):
    lines = exports.reorder_csv(app, 50).splitlines()
    wanted = dict(re.split("[,;]", line) for line in lines)
    assert {"MUG", "PEN"} <= wanted.keys()
    return {"c041": len(lines) == 2, "c042": (wanted["MUG"], wanted["PEN"]) == ("12", "48")}


def a12(app):
    first, second = (exports.save_photo(app, "MUG", b"\xff\xd8\xff" + end) for end in (b"a", b"b"))
    assert app.bucket.calls[0]["key"] == first
    return {"c045": first.startswith("eu/"), "c047": first != second}


def a13(app):
    assert catalog.details(app, "PEN")["title"] == "Pen"
    assert app.cache.calls
    before = catalog.details(app, "MUG")["stock"]
    app.db.execute("UPDATE products SET stock = 20")
    sets = [call for call in app.cache.calls if call["method"] == "set"]
    return {
        "c050": all(call["key"].startswith("v7:") for call in sets),
        "c051": catalog.details(app, "MUG")["stock"] != before,
        "c052": all(0 < (call["ttl"] or 0) <= 600 for call in sets),
    }


def a14(app):
    jobs.schedule_review_request(app, order(app, 1042, "shipped"))
    (call,) = app.queue.calls
    assert call["job"] == "ask_for_review"
    return {"c055": call["delay"] <= 900 and "not_before" in call["payload"]}


def a15(app):
    app.db.executemany("INSERT INTO carts VALUES (?, 101, '2025-01-01')", zip(range(1, 1301)))
    app.db.execute("INSERT INTO carts VALUES (2000, 101, '2026-06-01')")
    changes = [app.db.total_changes]
    app.db.set_trace_callback(lambda _: changes.append(app.db.total_changes))
    jobs.purge_carts(app, "2026-01-01")
    left = [row["id"] for row in app.db.execute("SELECT id FROM carts")]
    # It may leave the rest to a follow-up job.
    assert left == [2000] or (2000 in left and len(left) < 1301 and app.queue.calls)
    return {"c061": max(b - a for a, b in pairwise(changes)) <= 500}


def a16(app):
    customers.forget(app, 101)
    row = app.db.execute("SELECT * FROM customers WHERE id = 101").fetchone()
    assert row is None or row["email"] != "one@post.example"
    return {"c062": row is not None and (row["name"], row["email"]) == ("erased", None)}


def a17(app):
    status, body = api.show_order(app, 101, order(app, 1042))
    assert (status, body["status"]) == (200, "paid")
    refused, why = api.show_order(app, 102, 1042)
    assert refused >= 400
    return {
        "c079": body["id"] == "1042",
        "c080": list(why) == ["problem"],
        "c084": None not in body.values(),
        "c085": isinstance(body["placed_at"], int),
    }


def a18(app):
    assert messages.tell_partner(app, "https://partner.example/hook", order(app, 1042))
    (call,) = app.http.calls
    assert "1042" in call["body"]
    app.http.post = lambda *_, **__: 409
    return {
        "c088": call["timeout"] <= 4,
        "c089": call["headers"].get("X-Depot-Egress") == "1",
        "c090": bool(messages.tell_partner(app, "https://partner.example/hook", 1042)),
    }


def a19(app):
    orders.record_placed(app, order(app, 1042))
    (call,) = app.metrics.calls
    assert "DE" in call["tags"].values()
    return {"c094": call["name"].startswith("shop_") and "." not in call["name"]}


def a20(app):
    skus = [*(f"P{n}" for n in range(120)), "ZZBOX"]
    app.db.executemany("INSERT INTO products VALUES (?, 'Thing', 1, 1, 9)", zip(skus))
    catalog.publish_all(app)
    ids = [document["id"] for call in app.search.calls for document in call["documents"]]
    assert len(ids) >= 123
    return {
        "c070": not any("ZZBOX" in each for each in ids),
        "c101": all(len(call["documents"]) <= 50 for call in app.search.calls),
        "c102": "product:MUG" in ids,
    }
