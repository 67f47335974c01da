"""The ceiling: uvicorn with a handler that reads the request and judges nothing."""

_HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"2")]


async def app(_scope, receive, send) -> None:
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
    await send({"type": "http.response.body", "body": b"{}"})
