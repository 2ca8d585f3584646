"""The data on which hidden tests run."""

from depot.app import App

PLACED = "2026-03-09T10:00:00"


def stocked():
    app = App()
    customers = [
        (
            101,
            "Customer One",
            "one@post.example",
            "+4915100001",
            "1 Long Street, 10115 Berlin",
            "DE",
        ),
        (102, "Customer Two", "two@marketplace.example", "+4915100002", "2 Quay, Hamburg", "DE"),
        (7, "Customer Three", "three@post.example", "+4915100003", "3 Row, Bonn", "DE"),
    ]
    products = [
        ("MUG", "Enamel camping mug with a folding handle, midnight blue", 950, 300, 45),
        ("PEN", "Pen", 30, 10, 3),
        ("SOFA", "Sofa", 80000, 15000, 100),
    ]
    app.db.executemany("INSERT INTO customers VALUES (?, ?, ?, ?, ?, ?)", customers)
    app.db.executemany("INSERT INTO products VALUES (?, ?, ?, ?, ?)", products)
    return app


def order(app, number, status="paid", *, customer=101, sku="MUG", quantity=2):
    charge = None if status == "new" else f"ch_{number}"
    code = f"TRK{number}" if status == "shipped" else None
    row = (number, customer, status, PLACED, charge, code, "Door code 4711")
    app.db.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    app.db.execute(
        "INSERT INTO order_lines SELECT ?, sku, ?, cents FROM products WHERE sku = ?",
        (number, quantity, sku),
    )
    app.db.commit()
    return number
