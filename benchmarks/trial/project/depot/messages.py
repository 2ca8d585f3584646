"""What we send to customers and partners."""

import sqlite3

from depot import customers


def greeting(customer: sqlite3.Row) -> str:
    return f"Hello {customers.first_name(customer)},"
