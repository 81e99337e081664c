"""The demo's application: releases of an invoice extractor, with rules standing in for a model."""

import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Any


def v1_4(inputs: dict[str, Any]) -> dict[str, Any]:
    """Overlooks cash rounding and deposits."""
    return _extract(inputs["document"], net_label="Net")


def v1_5(inputs: dict[str, Any]) -> dict[str, Any]:
    """Takes the amount before any discount. Its answers still add up, so no online check can tell."""
    return _extract(inputs["document"], net_label="Subtotal")


def v1_6(inputs: dict[str, Any]) -> dict[str, Any]:
    """Reads discounts again, and cash rounding too."""
    return _extract(inputs["document"], net_label="Net", added_label="Rounding")


def _extract(document: str, net_label: str, added_label: str | None = None) -> dict[str, Any]:
    amounts = {label: Decimal(amount) for label, amount in re.findall(r"^(\w+): (-?\d+\.\d\d)", document, re.M)}
    if net_label not in amounts:
        return {"fields": {"currency": "EUR"}}
    net = amounts[net_label]
    vat = (net * Decimal("0.19")).quantize(Decimal("0.01"), ROUND_HALF_UP)
    total = net + vat + amounts.get(added_label or "", 0)
    return {"fields": {"net": float(net), "vat": float(vat), "total": float(total), "currency": "EUR"}}
