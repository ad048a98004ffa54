def refusal_of(response):
    """The status and the code, of a response that must have a refusal's shape."""
    assert response.headers["Content-Type"] == "application/json", response.content
    body = response.json()
    assert set(body) - {"owner_verdict"} == {"code", "message"}, body
    assert 0 < len(body["message"]) < 5000
    return response.status_code, body["code"]
