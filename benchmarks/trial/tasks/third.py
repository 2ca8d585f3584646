"""Hidden tests of the third set, in the form of first.py."""

from datetime import date, datetime

from depot import api, billing, catalog, customers, exports, jobs, messages, orders, shipping
from shop import order


def t01(app):
    app.db.execute("INSERT INTO vouchers VALUES ('ABCD', 2500, '2039-03-09')")
    text = exports.vouchers_table(app)
    assert "2500" in text
    return {"c039": "ABCD;" in text, "c040": "09.03.2039" in text}


def t02(app):
    app.db.execute("UPDATE customers SET phone = NULL")
    status, body = api.profile(app, 101)
    assert (status, body["name"]) == (200, "Customer One")
    return {"c079": body["id"] == "101", "c084": "phone" not in body}


def t03(app):
    orders.take_back(app, order(app, 1042, "shipped"))
    stock, queued = catalog.get(app, "MUG")["stock"], [call["job"] for call in app.queue.calls]
    assert stock == 47 or queued
    return {"c072": stock == 45 and "inspect_return" in queued}


def t04(app):
    billing.note_decline(app, order(app, 1042, "new"), "expired_card")
    (call,) = app.metrics.calls
    return {"c094": call["name"].startswith("shop_") and "." not in call["name"]}


def t05(app):
    assert orders.quick_total(app, order(app, 1042, "shipped")) == 1900
    (call,) = app.cache.calls
    return {"c050": call["key"].startswith("v7:"), "c052": 0 < (call["ttl"] or 0) <= 600}


def t06(app):
    order(app, 1042, "shipped")
    app.db.execute("INSERT INTO order_lines VALUES (1042, 'PEN', 1, 30)")
    part, whole = (billing.owed_for(app, 1042, skus, 400) for skus in (["MUG"], ["MUG", "PEN"]))
    assert 1900 <= part <= whole
    return {"c024": (part, whole) == (1900, 2330)}


def t07(app):
    messages.ping_ready(app, 101, order(app, 1042))
    (call,) = app.sms.calls
    return {
        "c034": call["text"].rstrip(".").endswith("Reply STOP to opt out"),
        "c035": call["number"] == "004915100001",
        "c036": "depot.example" not in call["text"],
    }


def t08(app):
    app.db.execute("INSERT INTO carts VALUES (5, 101, '2026-03-09T10:00:00')")
    refused, why = api.discard_cart(app, 102, 5)
    status, _ = api.discard_cart(app, 101, 5)
    assert status < 300 < refused
    return {"c080": list(why) == ["problem"], "c081": status != 204}


def t09(app):
    order(app, 1042, "new")
    jobs.expire_unpaid(app)
    assert orders.get(app, 1042)["status"] == "cancelled"
    (call,) = app.mailer.calls
    return {
        "c029": "archive@depot.example" in call["bcc"],
        "c033": "The Depot team" in call["body"],
    }


def t10(app):
    for number in range(1000, 1050):
        order(app, number)
    status, body = api.history(app, 101)
    first = body["orders"][0]
    assert status == 200
    return {
        "c079": isinstance(first["id"], str),
        "c082": len(body["orders"]) <= 40,
        "c085": isinstance(first["placed_at"], int),
    }


def t11(app):
    assert billing.charge_robustly(app, order(app, 1042, "new"))
    (call,) = app.payments.calls
    tries = []

    def fail(*_, **__):
        tries.append(1)
        raise ConnectionError

    app.payments.charge = fail
    assert billing.charge_robustly(app, order(app, 1043, "new")) is None
    return {"c015": call["description"].startswith("DEPOT*"), "c016": len(tries) == 1}


def t12(app):
    key = exports.keep_delivery_note(app, order(app, 1042), b"%PDF-1.7")
    (call,) = app.bucket.calls
    assert call["key"] == key
    return {"c045": key.startswith("eu/"), "c046": call["content_type"] == "application/pdf"}


def t13(app):
    customers.make_findable(app, 101)
    ((document,),) = (call["documents"] for call in app.search.calls)
    return {"c102": document["id"] == "customer:101"}


def t14(app):
    line = messages.thank_you_line(date(2026, 3, 9))
    assert line
    return {"c010": "usually arrives in 2-4 working days" in line.lower()}


def t15(app):
    codes = [f"TRK{number}" for number in range(60)]
    assert sorted(shipping.still_travelling(app, codes)) == sorted(codes)
    return {"c001": all(len(call["codes"]) <= 25 for call in app.carrier.calls)}


def t16(app):
    order(app, 1042, "new")
    messages.send_statement(app, 101)
    (call,) = app.mailer.calls
    assert "19.00" in call["body"]
    return {
        "c026": call["sender"] == "accounts@depot.example",
        "c033": "The Depot team" in call["body"],
    }


def t17(app):
    assert shipping.send_again(app, order(app, 1042, "shipped"), "PO Box 12, 10115 Berlin")
    (call,) = (call for call in app.carrier.calls if call["method"] == "book")
    return {
        "c002": call["grams"] == 780,
        "c003": call["reference"] == "DP-1042",
        "c012": call["service"] == "postal",
    }


def t18(app):
    shipping.label_shelf(app, "MUG")
    (call,) = app.printer.calls
    assert "Enamel" in " ".join(call["lines"])
    return {"c008": max(map(len, call["lines"])) <= 32}


def t19(app):
    first, last = exports.week_around(date(2026, 3, 11))
    assert (last - first).days == 6
    return {"c112": first == date(2026, 3, 7)}


def t20(app):
    assert shipping.leaves_today(datetime(2026, 3, 11, 9))
    before, after = datetime(2026, 3, 11, 14, 55), datetime(2026, 3, 11, 15, 5)
    return {"c011": shipping.leaves_today(before) and not shipping.leaves_today(after)}
