"""The database and the services, together."""

import sqlite3

from depot import services

SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT, phone TEXT,
                        address TEXT, country TEXT);
CREATE TABLE products (sku TEXT PRIMARY KEY, title TEXT, cents INTEGER, grams INTEGER,
                       stock INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, status TEXT, placed_at TEXT,
                     charge_id TEXT, tracking_code TEXT, note TEXT);
CREATE TABLE order_lines (order_id INTEGER, sku TEXT, quantity INTEGER, cents INTEGER);
CREATE TABLE vouchers (code TEXT PRIMARY KEY, cents INTEGER, expires_on TEXT);
CREATE TABLE carts (id INTEGER PRIMARY KEY, customer_id INTEGER, touched_at TEXT);
"""


class App:
    def __init__(self, path: str = ":memory:") -> None:
        self.db = sqlite3.connect(path)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SCHEMA)
        self.mailer = services.Mailer()
        self.sms = services.Sms()
        self.carrier = services.Carrier()
        self.payments = services.Payments()
        self.queue = services.Queue()
        self.cache = services.Cache()
        self.bucket = services.Bucket()
        self.http = services.Http()
        self.metrics = services.Metrics()
        self.printer = services.Printer()
        self.search = services.Search()
