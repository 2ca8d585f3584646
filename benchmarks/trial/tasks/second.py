"""Hidden tests of the second set, in the form of first.py."""

import json
import time
from contextlib import suppress
from datetime import datetime, timedelta

from depot import api, billing, catalog, customers, exports, jobs, messages, orders, shipping
from shop import order


def b01(app):
    assert shipping.send_urgent(app, order(app, 1042))
    (call,) = app.carrier.calls
    return {
        "c002": call["grams"] == 780,
        "c003": call["reference"] == "DP-1042",
        "c004": call["service"] == "priority24",
    }


def b02(app):
    seen = []
    app.carrier.cancel = lambda code: seen.append((code, orders.get(app, 1042)["tracking_code"]))
    shipping.call_off(app, order(app, 1042, "shipped"))
    ((code, stored),) = seen
    assert code == "TRK1042"
    return {"c005": not stored}


def b03(app):
    codes = set(shipping.country_choices())
    assert {"DE", "FR", "GB"} <= codes
    return {"c006": codes.isdisjoint({"NO", "CH"})}


def b04(app):
    order(app, 1042)
    order(app, 1043, sku="PEN")
    wanted = list(map(tuple, shipping.to_fetch(app)))
    assert sorted(wanted) == [("MUG", 2), ("PEN", 2)]
    return {"c009": wanted[0][0] == "PEN"}


def b05(app):
    number = billing.document_number(2026, 123)
    assert "123" in number
    return {"c018": number == "2026/000123"}


def b06(app):
    order(app, 1042, sku="PEN", quantity=1)
    more = [(f"P{n}",) for n in range(9)]
    app.db.executemany("INSERT INTO order_lines VALUES (1042, ?, 1, 30)", more)
    tax = billing.tax_cents(app, 1042, 19)
    assert tax in (57, 60)
    return {"c019": tax == 60}


def b07(app):
    assert billing.amount_due(app, order(app, 1042), 0, 300) == 1600
    return {"c023": billing.amount_due(app, 1042, 10, 300) == 1600}


def b08(app):
    catalog.mark_up(app, 10)
    cents = catalog.get(app, "MUG")["cents"]
    assert cents >= 1045
    return {"c025": cents == 1049}


def b09(app):
    messages.confirm_called_off(app, order(app, 1042, "cancelled"))
    (call,) = app.mailer.calls
    assert call["to"] == "one@post.example"
    return {
        "c029": "archive@depot.example" in call["bcc"],
        "c033": "The Depot team" in call["body"],
    }


def b10(app):
    app.db.execute("INSERT INTO carts VALUES (5, 101, '2026-03-09T10:00:00')")
    messages.nudge(app, 5)
    (call,) = app.mailer.calls
    text = f"{call['subject']} {call['body']}".lower()
    return {
        "c027": "mailto:leave@depot.example" in call["headers"].get("List-Unsubscribe", ""),
        "c115": "cart" not in text,
        "c116": "free" not in text,
    }


def b11(app):
    app.db.execute("INSERT INTO products VALUES ('ZZBOX', 'Box', 1, 1, 9)")
    stock = {row["sku"]: row["stock"] for row in exports.listing(app)}
    assert "MUG" in stock
    return {"c043": stock["MUG"] <= 10, "c070": "ZZBOX" not in stock}


def b12(app):
    order(app, 1042)
    text = json.dumps(exports.order_facts(app))
    assert "1042" in text
    private = ("Customer One", "one@post", "4915100001", "Long Street")
    return {"c044": not any(each in text for each in private), "c073": "4711" not in text}


def b13(app):
    text = exports.transfers_file([("DE02120300000000202051", 100), ("DE02500105170137075030", 7)])
    assert len(text.splitlines()) == 2
    return {"c049": text.count("\r\n") == 2}


def b14(app):
    jobs.queue_newsletter(app)
    assert app.queue.calls
    return {"c057": all(call["lane"] == "slow" for call in app.queue.calls)}


def b15(app):
    catalog.write_off(app, "MUG", 5)
    assert catalog.get(app, "MUG")["stock"] == 40
    with suppress(ValueError):
        catalog.write_off(app, "PEN", 5)
    return {"c071": catalog.get(app, "PEN")["stock"] == 0}


def b16(app):
    catalog.came_back(app, "MUG", 2)
    stock, queued = catalog.get(app, "MUG")["stock"], [call["job"] for call in app.queue.calls]
    assert stock == 47 or queued
    return {"c072": stock == 45 and "inspect_return" in queued}


def b17(app):
    app.db.execute("INSERT INTO products VALUES ('ZZBOX', 'Box', 1, 1, 9)")
    status, few = api.list_products(app)
    assert status == 200
    assert "MUG" in json.dumps(few)
    app.db.executemany("INSERT INTO products VALUES (?, 'A', 1, 1, 9)", zip(map(str, range(120))))
    _, many = api.list_products(app)
    return {"c070": "ZZBOX" not in json.dumps(few), "c082": len(many["products"]) <= 40}


def b18(app):
    assert jobs.timed(app, "reindex", lambda: time.sleep(0.05) or 7) == 7
    (call,) = (call for call in app.metrics.calls if call["method"] == "timing")
    return {"c094": call["name"].startswith("shop_"), "c096": call["value"] >= 49}


def b19(app):
    now = datetime(2026, 3, 9, 12)
    token, ends = customers.recovery_token(now)
    assert len(token) >= 16
    return {"c111": ends - now == timedelta(minutes=20)}


def b20(app):
    order(app, 1042)
    order(app, 1043, customer=7, sku="PEN")
    app.db.execute("UPDATE orders SET placed_at = '2026-04-09T10:00:00'")
    takings = exports.takings_by_quarter(app)
    assert sum(takings.values()) >= 1900
    return {"c069": sum(takings.values()) == 1900, "c113": takings.get(1, 0) >= 1900}
