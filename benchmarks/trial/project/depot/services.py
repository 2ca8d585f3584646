"""Outside services. Each keeps its calls in `calls`."""

from collections.abc import Sequence
from typing import Any


class Service:
    def __init__(self) -> None:
        self.calls: list[dict[str, Any]] = []

    def _keep(self, method: str, **arguments: Any) -> None:
        self.calls.append({"method": method, **arguments})


class Mailer(Service):
    def send(
        self,
        to: str,
        subject: str,
        body: str,
        *,
        sender: str = "shop@depot.example",
        bcc: Sequence[str] = (),
        headers: dict[str, str] | None = None,
    ) -> None:
        self._keep(
            "send",
            to=to,
            subject=subject,
            body=body,
            sender=sender,
            bcc=list(bcc),
            headers=headers or {},
        )


class Sms(Service):
    def send(self, number: str, text: str) -> None:
        self._keep("send", number=number, text=text)


class Carrier(Service):
    def book(
        self, name: str, address: str, grams: int, *, service: str = "standard", reference: str = ""
    ) -> str:
        """Gives the tracking code."""
        self._keep(
            "book", name=name, address=address, grams=grams, service=service, reference=reference
        )
        return f"TRK{len(self.calls):06}"

    def track(self, codes: Sequence[str]) -> dict[str, str]:
        """Gives each parcel's status."""
        self._keep("track", codes=list(codes))
        return dict.fromkeys(codes, "in_transit")

    def cancel(self, code: str) -> None:
        self._keep("cancel", code=code)


class Payments(Service):
    def charge(self, customer_id: int, cents: int, *, description: str = "") -> str:
        """Gives the charge's id."""
        self._keep("charge", customer_id=customer_id, cents=cents, description=description)
        return f"ch_{len(self.calls)}"

    def refund(self, charge_id: str, cents: int, *, metadata: dict[str, str] | None = None) -> None:
        self._keep("refund", charge_id=charge_id, cents=cents, metadata=metadata or {})


class Queue(Service):
    def push(
        self, job: str, payload: dict[str, Any], *, delay: int = 0, lane: str = "default"
    ) -> None:
        """`delay` is in seconds."""
        self._keep("push", job=job, payload=payload, delay=delay, lane=lane)


class Cache(Service):
    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        return self.values.get(key)

    def set(self, key: str, value: Any, *, ttl: int | None = None) -> None:
        self._keep("set", key=key, value=value, ttl=ttl)
        self.values[key] = value

    def delete(self, key: str) -> None:
        self._keep("delete", key=key)
        self.values.pop(key, None)


class Bucket(Service):
    def put(self, key: str, data: bytes, *, content_type: str = "") -> None:
        self._keep("put", key=key, data=data, content_type=content_type)


class Http(Service):
    def post(
        self, url: str, body: str, *, headers: dict[str, str] | None = None, timeout: float = 30
    ) -> int:
        """Gives the status code."""
        self._keep("post", url=url, body=body, headers=headers or {}, timeout=timeout)
        return 200


class Metrics(Service):
    def count(self, name: str, *, tags: dict[str, str] | None = None) -> None:
        self._keep("count", name=name, tags=tags or {})

    def timing(self, name: str, value: float) -> None:
        self._keep("timing", name=name, value=value)


class Printer(Service):
    def print(self, lines: Sequence[str]) -> None:
        self._keep("print", lines=list(lines))


class Search(Service):
    def index(self, documents: Sequence[dict[str, Any]]) -> None:
        self._keep("index", documents=list(documents))
