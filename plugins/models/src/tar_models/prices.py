"""A request's cost, by the user's prices or genai-prices' own. Nothing is fetched."""

import asyncio
import sys
from importlib import import_module

from tarloop import Usage

from .api import Api


async def cost_of(model: Api, usage: Usage) -> float | None:
    """US dollars, or None where the price is not known."""
    if prices := model.options.prices:
        plain = prices.get("input", 0)
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        return (
            max(0, usage.input_tokens - cached) * plain
            + usage.cache_read_tokens * prices.get("cache_read", plain)
            + usage.cache_write_tokens * prices.get("cache_write", plain)
            + usage.output_tokens * prices.get("output", 0)
        ) / 1e6
    if "genai_prices.data" not in sys.modules:
        await asyncio.to_thread(import_module, "genai_prices.data")
    import genai_prices

    try:
        counted = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        name = model.options.base_model or model.name
        if model.seller and model.seller.price_list:
            price = genai_prices.calc_price(counted, name, provider_id=model.seller.price_list)
        else:
            price = genai_prices.calc_price(counted, name, provider_api_url=str(model.address))
    except LookupError, ValueError:
        return None
    return float(price.total_price)
