"""An evaluator of the project's own. It needs no reference: it only asks whether the answer agrees with itself."""

from decimal import Decimal
from typing import Any


def evaluate(answer: dict[str, Any], *, rate: float) -> dict[str, Any]:
    if not {"net", "vat", "total"} <= answer.keys():
        return {"score": False, "comment": "net, vat or total is missing"}
    net, vat, total = (Decimal(str(answer[field])) for field in ("net", "vat", "total"))
    gap = max(abs(net * Decimal(str(rate)) - vat), abs(net + vat - total))
    return {"score": gap <= Decimal("0.05"), "comment": f"net, VAT and total agree to within {gap:.2f}"}
