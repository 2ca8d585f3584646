def within(expected, actual):
    """Whether `actual` has everything that `expected` has. It may have more fields and items."""
    if isinstance(expected, dict):
        return all(name in actual and within(each, actual[name]) for name, each in expected.items())
    if isinstance(expected, list) and expected:
        return len(actual) >= len(expected) and all(map(within, expected, actual))
    return expected == actual
