"""Plays an agent's side of JSON-RPC to an adapter, for orderings that a real one rarely shows."""

from sessions_app.providers.contract import Write


class Wire:
    def __init__(self, adapter):
        self.adapter = adapter
        self.written = []
        self._answered = set()

    def apply(self, outputs):
        """Returns the events, and keeps the frames."""
        self.written += [output.frame for output in outputs if isinstance(output, Write)]
        return [output for output in outputs if not isinstance(output, Write)]

    def send(self, message_id, text="Hello"):
        return self.apply(self.adapter.send(message_id, text))

    def cancel(self):
        return self.apply(self.adapter.cancel())

    def sent(self, method):
        return [frame["params"] for frame in self.written if frame.get("method") == method]

    def answer(self, method, result=None, error=None):
        """Answers the oldest open request for this method."""
        asked = (frame["id"] for frame in self.written if frame.get("method") == method)
        number = next(number for number in asked if number not in self._answered)
        self._answered.add(number)
        body = {"error": error} if error else {"result": result or {}}
        return self.apply(self.adapter.receive({"id": number, **body}))

    def notify(self, method, /, **params):
        return self.apply(self.adapter.receive({"method": method, "params": params}))

    def ask(self, method, /, **params):
        return self.apply(
            self.adapter.receive({"id": "theirs", "method": method, "params": params})
        )
