from urllib.parse import parse_qsl

# These say when a board was read or indexed, and not what it holds.
PASSING = {"asOf", "stale", "rankingVersion", "exportedAt"}


def ask(games, path):
    (game,) = (each for each in games if path.split("/")[3].partition(":")[0] == each.id)
    path, _, query = path.partition("?")
    response = game.call("GET", path, **dict(parse_qsl(query)))
    assert response.status_code == 200, f"{path}: {response.text}"
    return response.json(object_hook=lambda found: {k: found[k] for k in found if k not in PASSING})


def differences(was, now, at):
    """A later release may add fields, and change nothing else that the changelog does not name."""
    if at.endswith("/export"):
        was, now = _comparable_export(was), _comparable_export(now)
    if isinstance(was, dict) and isinstance(now, dict):
        for field in was:
            yield from differences(was[field], now.get(field, "(missing)"), f"{at} {field}")
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for place, pair in enumerate(zip(was, now, strict=True)):
            yield from differences(*pair, f"{at}[{place}]")
    elif repr(was) != repr(now):
        yield f"{at}: was {was!r}, is {now!r}"


def _comparable_export(answer):
    """Since 0.1.0 it has lost what staff and reporters wrote, and lists boards in another order."""
    boards = {
        name: sorted(answer[name], key=lambda place: (place["boardId"], place.get("revision")))
        for name in ("standings", "finalResults")
    }
    cases = [(case["caseId"], case["state"], case["reportCount"]) for case in answer["cases"]]
    return answer | boards | {"cases": cases, "reportsMade": len(answer["reportsMade"])}
