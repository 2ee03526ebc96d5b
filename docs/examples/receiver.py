"""A webhook's receiver, which checks each alert's signature and prints it.

Usage: SECRET=whsec_... python receiver.py PORT
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["SECRET"])


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            alert = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            return self.send_error(401)
        if alert["type"] == "moment.found":
            line = "{concept} from {start_s:.1f} s, score {score:.2f}, in {source}"
            print(line.format_map(alert["data"]), flush=True)
        else:
            print(alert["type"], alert["data"], flush=True)
        self.send_response_only(204)
        return self.end_headers()


with HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver) as server:
    print("Waiting for alerts.", flush=True)
    server.serve_forever()
