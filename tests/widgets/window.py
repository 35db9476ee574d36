"""A stand-in for a browser window, which asks a widget as its JavaScript does."""

import json


class Window:
    def __init__(self, widget):
        self.widget, self.reply, self.buffers = widget, {}, []

    def ask(self, action, **request):
        def keep(reply, buffers):
            if "window" in reply:
                self.reply, self.buffers = json.loads(json.dumps(reply)), buffers

        self.widget.send = keep
        self.widget._handle_custom_msg({"window": str(id(self)), "action": action, **request}, [])
        assert "That failed" not in self.reply["problem"], self.reply["problem"]
        return self
