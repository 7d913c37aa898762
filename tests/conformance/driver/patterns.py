"""Variables and patterns."""

import re

VARIABLE = re.compile(r"\$\{([\w.-]+)\}")


def look_up(path, variables):
    value = variables
    for part in path.split("."):
        value = value[int(part) if isinstance(value, list) else part]
    return value


def expand(value, variables):
    if isinstance(value, dict):
        return {name: expand(member, variables) for name, member in value.items()}
    if isinstance(value, list):
        return [expand(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if alone := VARIABLE.fullmatch(value):
        return look_up(alone[1], variables)
    return VARIABLE.sub(lambda found: str(look_up(found[1], variables)), value)


def like(value, text):
    return text.encode() if isinstance(value, bytes) and isinstance(text, str) else text


def has(patterns, items):
    rest = iter(items)
    return all(any(matches(pattern, item) for item in rest) for pattern in patterns)


def joins(how, items):
    parts = [item[how[0]] for item in items]
    return matches(how[1], type(parts[0])().join(parts) if parts else "")


OPERATORS = {
    "$hex": lambda digits, value: value == bytes.fromhex(digits),
    "$regex": lambda text, value: value is not None and re.search(like(value, text), value, re.S),
    "$length": lambda pattern, value: matches(pattern, len(value)),
    "$min": lambda least, value: value >= least,
    "$not": lambda pattern, value: not matches(pattern, value),
    "$all": lambda patterns, value: all(matches(pattern, value) for pattern in patterns),
    "$each": lambda pattern, items: items and all(matches(pattern, item) for item in items),
    "$has": has,
    "$join": joins,
}


def difference(pattern, value, path=""):
    """Where `value` first departs from `pattern`, or None."""
    if isinstance(pattern, dict) and len(pattern) == 1 and pattern.keys() <= OPERATORS.keys():
        [(operator, operand)] = pattern.items()
        fits, parts = OPERATORS[operator](operand, value), []
    elif isinstance(pattern, dict) and isinstance(value, dict):
        fits, parts = True, [(name, pattern[name], value.get(name)) for name in pattern]
    elif isinstance(pattern, list) and isinstance(value, list):
        fits = len(pattern) == len(value)
        parts = zip(range(len(value)), pattern, value, strict=True)
    else:
        fits, parts = like(value, pattern) == value, []
    if not fits:
        return f"{path}: expected {pattern!r:.1000}, found {value!r:.3000}"
    found = (difference(wanted, part, f"{path}.{name}") for name, wanted, part in parts)
    return next(filter(None, found), None)


def matches(pattern, value):
    return difference(pattern, value) is None
