"""A stand-in for a newer parent: a proxy that rewrites the entries which a real parent sends."""

import contextlib
import http.client
import http.server
import json
import threading
import urllib.parse

from lxml import etree

ROUTING = "{urn:signalbox:routing:1}"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        address = urllib.parse.urlsplit(self.server.parent.url).netloc
        self.close_connection = True
        with contextlib.suppress(OSError, http.client.HTTPException):
            with contextlib.closing(http.client.HTTPConnection(address)) as link:
                link.request("POST", self.path, request, dict(self.headers))
                answer = link.getresponse()
                body = answer.read()
            if self.path == "/soap/routing":
                body = self.server.rewrite(body)
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.headers["Content-Type"] or "text/plain")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)
            self.close_connection = False

    def log_message(self, *arguments):
        pass


class NewerParent(http.server.ThreadingHTTPServer):
    """edits   by an entity's name, a function that changes its body in place
    kinds   by an entity's name, the kind to give it
    """

    block_on_close = False

    def __init__(self, parent):
        super().__init__(("127.0.0.1", 0), Handler)
        self.parent, self.edits, self.kinds = parent, {}, {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def rewrite(self, envelope):
        document = etree.fromstring(envelope)
        for entry in document.iter(f"{ROUTING}Entry"):
            name, body = entry.findtext(f"{ROUTING}Name"), entry.find(f"{ROUTING}Body")
            if name in self.kinds:
                entry.find(f"{ROUTING}Kind").text = self.kinds[name]
            if name in self.edits and entry.findtext(f"{ROUTING}Deleted") == "false":
                fields = json.loads(body.text)
                self.edits[name](fields)
                body.text = json.dumps(fields)
        return etree.tostring(document)

    def handle_error(self, request, address):
        pass  # A child that stops resets its connections.

    def close(self):
        self.shutdown()
        self.server_close()
